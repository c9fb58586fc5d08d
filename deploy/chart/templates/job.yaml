apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  job:
    spec:
      {{- include "distmarker.runner" . | nindent 6 }}
  cluster:
    spec:
      worker:
        replicas: {{ ternary .Values.autoscale.minimum .Values.workers.replicas .Values.autoscale.enabled }}
        spec:
          {{- include "distmarker.worker" (dict "root" . "role" .Values.workers) | nindent 10 }}
      scheduler:
        spec:
          {{- include "distmarker.scheduler" . | nindent 10 }}
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: {{ .Release.Name }}
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm}
            - {name: http-dashboard, port: 8787, targetPort: http-dashboard}
