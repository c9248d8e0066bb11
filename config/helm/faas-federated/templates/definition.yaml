{{- if and .Values.kubernetes.routeNamespaces .Values.kubernetes.installDefinition }}
{{ .Files.Get "files/federationroute.json" | fromJson | toYaml }}
{{- end }}
