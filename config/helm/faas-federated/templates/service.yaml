apiVersion: v1
kind: Service
metadata:
  {{- include "faas-federated.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "faas-federated.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
# A Service of its own, so that a LoadBalancer never publishes the metrics, which need no login.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "faas-federated.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "faas-federated.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "faas-federated.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8082, targetPort: admin}
