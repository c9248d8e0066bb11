{{/* Short enough for the suffix -metrics to fit in a Service's name. */}}
{{- define "faas-federated.name" -}}
{{- $name := printf "%s-%s" .Release.Name .Chart.Name -}}
{{- ternary .Release.Name $name (contains .Chart.Name .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{- define "faas-federated.selector" -}}
app.kubernetes.io/name: faas-federated
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "faas-federated.labels" -}}
{{ include "faas-federated.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata that most objects share. Labels come last, so that a caller can add to them. */}}
{{- define "faas-federated.metadata" -}}
name: {{ include "faas-federated.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "faas-federated.labels" . | nindent 2 }}
{{- end }}

{{/* Not empty if the pods talk to the API server. */}}
{{- define "faas-federated.usesApi" -}}
{{- if or .Values.kubernetes.followConfigMap .Values.kubernetes.routeNamespaces }}true{{ end -}}
{{- end }}

{{- define "faas-federated.image" -}}
{{- $repository := required "set image.repository: no image is published, so build one from the Dockerfile" .Values.image.repository -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The fields of a pod that say where it may run, and how it pulls. Each begins a new line. */}}
{{- define "faas-federated.scheduling" -}}
{{- $scheduling := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- range $key, $value := set $scheduling "imagePullSecrets" .Values.image.pullSecrets }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}
