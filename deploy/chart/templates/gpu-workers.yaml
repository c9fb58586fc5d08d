{{- if .Values.gpuWorkers.replicas }}
{{- $tag := .Values.gpuWorkers.tag | default (printf "%s-cuda" (include "distmarker.tag" .)) }}
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata:
  name: {{ .Release.Name }}-gpu
  namespace: {{ .Release.Namespace }}
spec:
  cluster: {{ .Release.Name }}
  worker:
    replicas: {{ .Values.gpuWorkers.replicas }}
    spec:
      {{- include "distmarker.worker" (dict "root" . "role" .Values.gpuWorkers "gpu" true "tag" $tag) | nindent 6 }}
{{- end }}
