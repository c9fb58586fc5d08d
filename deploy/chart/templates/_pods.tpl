{{- define "distmarker.address" -}}
tcp://{{ .Release.Name }}-scheduler.{{ .Release.Namespace }}:8786
{{- end }}

{{- define "distmarker.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Kubernetes expands $(NAME) in arguments and variables; doubling the sign keeps users' text as it is. */}}
{{- define "distmarker.literal" -}}
{{ toString . | replace "$" "$$" }}
{{- end }}

{{/*
A Pod that meets the restricted standard. Takes root, role (its section of the values), name, container
(its own fields), and optionally env, tag, gpu and data (whether it may reach the study's data).
*/}}
{{- define "distmarker.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- if .data }}
serviceAccountName: {{ $values.serviceAccount.name | default .root.Release.Name | quote }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .role.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .role.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
volumes: {{ concat (list (dict "name" "tmp" "emptyDir" dict)) (ternary $values.volumes list (not (not .data))) | toJson }}
containers:
  - name: {{ .name }}
    image: "{{ required "Set image.repository." $values.image.repository }}:{{ .tag | default (include "distmarker.tag" .root) }}"
    {{- toYaml .container | nindent 4 }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    resources:
      requests:
        cpu: {{ quote .role.cpu }}
        memory: {{ .role.memory }}
      limits:
        memory: {{ .role.memory }}
        {{- if .gpu }}
        {{ .role.resource }}: "1"
        {{- end }}
    volumeMounts: {{ concat (list (dict "name" "tmp" "mountPath" "/tmp")) (ternary $values.volumeMounts list (not (not .data))) | toJson }}
    env:
      {{- range $name, $value := merge dict (ternary $values.env dict (not (not .data))) (.env | default dict) }}
      - {name: {{ quote $name }}, value: {{ include "distmarker.literal" $value | quote }}}
      {{- end }}
    {{- if and .data $values.credentials.secretName }}
    envFrom:
      - secretRef: {name: {{ quote $values.credentials.secretName }}}
    {{- end }}
{{- end }}

{{/* Takes root, role, and optionally tag and gpu. The operator finds a worker by DASK_WORKER_NAME. */}}
{{- define "distmarker.worker" -}}
{{- $command := list "dask" "worker" (include "distmarker.address" .root) "--name" "$(DASK_WORKER_NAME)"
      "--nworkers" "1" "--nthreads" "1" "--memory-limit" (printf "%sB" .role.memory) "--no-dashboard" -}}
{{- if .gpu }}{{ $command = concat $command (list "--resources" "GPU=1") }}{{ end -}}
{{- $env := dict
      "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES" "['distributed.http.health']"
      "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED" "False"
      "MALLOC_TRIM_THRESHOLD_" "67108864"
      "MALLOC_MMAP_THRESHOLD_" "33554432" -}}
{{ include "distmarker.pod" (merge (dict "name" "worker" "data" true "env" $env "container" (dict "command" $command)) .) }}
{{- end }}

{{- define "distmarker.scheduler" -}}
{{- $routes := "['distributed.http.health']" -}}
{{- if .Values.autoscale.enabled }}{{ $routes = "['distributed.http.health', 'distributed.http.scheduler.api']" }}{{ end -}}
{{- $container := dict
      "command" (list "dask" "scheduler" "--no-dashboard" "--port" "8786" "--dashboard-address" ":8787")
      "ports" (list (dict "name" "tcp-comm" "containerPort" 8786) (dict "name" "http-dashboard" "containerPort" 8787))
      "readinessProbe" (dict "httpGet" (dict "path" "/health" "port" "http-dashboard") "periodSeconds" 2) -}}
{{ include "distmarker.pod" (dict "root" . "role" .Values.scheduler "name" "scheduler" "container" $container
      "env" (dict "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES" $routes)) }}
{{- end }}

{{/* The job's shell script. $1 is the program that waits for workers. */}}
{{- define "distmarker.script" -}}
{{- if not .Values.job.steps }}{{ fail "Set job.steps: the distmarker commands to run." }}{{ end -}}
{{- $address := include "distmarker.address" . -}}
python -c "$1" {{ $address }} {{ int .Values.job.waitSeconds }} {{ .Release.Name }}-default
{{- if .Values.gpuWorkers.replicas }} {{ .Release.Name }}-gpu{{ end }}
{{- range .Values.job.steps }}
distmarker
  {{- /* toJson, since Helm would print 1000000 as 1e+06. */ -}}
  {{- range . }} '{{ ternary . (toJson .) (kindIs "string" .) | replace "'" "'\\''" }}'{{ end }} --scheduler {{ $address }}
{{- end }}
{{- end }}

{{- define "distmarker.runner" -}}
{{- $script := include "distmarker.literal" (include "distmarker.script" .) -}}
{{- $container := dict "command" (list "sh" "-ec" $script "job" (.Files.Get "files/wait.py")) -}}
restartPolicy: Never
{{ include "distmarker.pod" (dict "root" . "role" .Values.job "name" "job" "data" true "container" $container
      "env" (dict "PYTHONUNBUFFERED" "1")) }}
{{- end }}
