{{- if .Values.autoscale.enabled }}
{{- if .Values.gpuWorkers.replicas }}
{{- fail "autoscale cannot be combined with gpuWorkers: scaling one group down, the operator may delete the other's workers." }}
{{- end }}
{{- if gt (int .Values.autoscale.minimum) (int .Values.autoscale.maximum) }}
{{- fail "autoscale.minimum is above autoscale.maximum." }}
{{- end }}
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  cluster: {{ .Release.Name }}
  minimum: {{ .Values.autoscale.minimum }}
  maximum: {{ .Values.autoscale.maximum }}
{{- end }}
