{{- if .Values.lambda.enabled }}
{{- $lambda := .Values.lambda }}
{{- $name := printf "%s-lambda" (include "faas-federated.name" .) }}
{{- $labels := dict "app.kubernetes.io/name" "faas-federated-lambda" "app.kubernetes.io/instance" .Release.Name }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
# The provider has pods of its own, so that only they hold the rights to AWS.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with $lambda.providerRole }}
  annotations:
    eks.amazonaws.com/role-arn: {{ quote . }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: {{ $lambda.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- toYaml $labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $labels | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 5 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: lambda
          image: {{ include "faas-federated.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - lambda
            - --listen=[::]:8080
            - --password-file=/etc/faas-federated/lambda-password
            - --role={{ required "set lambda.functionRole to the stack's output FunctionRole" $lambda.functionRole }}
            - --table={{ required "set lambda.table to the stack's output Table" $lambda.table }}
            - --prefix={{ $lambda.prefix }}
            - --log-format={{ .Values.logFormat }}
            - --shutdown-delay={{ .Values.shutdown.delaySeconds }}s
            - --shutdown-timeout={{ .Values.shutdown.timeoutSeconds }}s
            {{- range $lambda.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: AWS_REGION, value: {{ required "set lambda.region" $lambda.region | quote }}}
          {{- with $lambda.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            {{- toYaml $lambda.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: password, mountPath: /etc/faas-federated, readOnly: true}
      volumes:
        - name: password
          secret:
            secretName: {{ include "faas-federated.name" . }}
            items: [{key: lambda-password, path: lambda-password}]
      {{- with include "faas-federated.scheduling" . }}
      {{- . | indent 6 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    {{- toYaml $labels | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Calls to a provider need no login, so only the federators may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $labels | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "faas-federated.selector" . | nindent 14 }}
{{- end }}
