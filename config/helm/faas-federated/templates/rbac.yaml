{{- $name := include "faas-federated.name" . }}
{{- $kubernetes := .Values.kubernetes }}
{{- if include "faas-federated.usesApi" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "faas-federated.metadata" . | nindent 2 }}
{{- end }}

{{- $roles := list }}
{{- if $kubernetes.followConfigMap }}
{{- $read := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list (.Values.routingConfigMap | default $name)) "verbs" (list "list" "watch") }}
{{- $report := dict "apiGroups" (list "events.k8s.io") "resources" (list "events") "verbs" (list "create") }}
{{- $roles = append $roles (dict "name" $name "namespace" .Release.Namespace "rules" (list $read $report)) }}
{{- end }}
{{- range uniq $kubernetes.routeNamespaces }}
{{- $group := list "federation.openfaas.com" }}
{{- $read := dict "apiGroups" $group "resources" (list "federationroutes") "verbs" (list "list" "watch") }}
{{- $report := dict "apiGroups" $group "resources" (list "federationroutes/status") "verbs" (list "patch") }}
{{- $roles = append $roles (dict "name" (printf "%s-routes" $name) "namespace" . "rules" (list $read $report)) }}
{{- end }}

{{- range $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .name }}
  namespace: {{ quote .namespace }}
  labels:
    {{- include "faas-federated.labels" $ | nindent 4 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .name }}
  namespace: {{ quote .namespace }}
  labels:
    {{- include "faas-federated.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
