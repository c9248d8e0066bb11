{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "faas-federated.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # Gives job="faas-federated", which the alert rules expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "faas-federated.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: admin, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}
