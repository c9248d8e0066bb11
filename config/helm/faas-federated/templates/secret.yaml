{{- if .Values.generateSecret }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (include "faas-federated.name" .) }}
{{- $kept := $existing.data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "faas-federated.metadata" . | nindent 2 }}
  annotations:
    # The stamps on the backends outlive the release, and only this key opens them.
    helm.sh/resource-policy: keep
data:
  admin-password: {{ get $kept "admin-password" | default (randAlphaNum 32 | b64enc) | quote }}
  federation-key: {{ get $kept "federation-key" | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
