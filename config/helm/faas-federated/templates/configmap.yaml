{{- if eq (empty .Values.routing) (empty .Values.routingConfigMap) }}
{{- fail "give either a routing file (--set-file routing=routing.yaml) or routingConfigMap" }}
{{- end }}
{{- with .Values.routing }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "faas-federated.metadata" $ | nindent 2 }}
data:
  {{- dict "routing.yaml" . | toYaml | nindent 2 }}
{{- end }}
