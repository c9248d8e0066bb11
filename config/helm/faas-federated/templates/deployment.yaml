{{- $name := include "faas-federated.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "faas-federated.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A pod that starts with a bad routing file exits, so no old pod goes before a new one is ready.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "faas-federated.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "faas-federated.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- if include "faas-federated.usesApi" . }}
      serviceAccountName: {{ $name }}
      {{- else }}
      # Named, since Kubernetes keeps the last one when the field is only left out.
      serviceAccountName: default
      automountServiceAccountToken: false
      {{- end }}
      # Service links would add FAAS_FEDERATED_* variables, which is where flags are read from.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 5 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: faas-federated
          image: {{ include "faas-federated.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/faas-federated/routing.yaml
            {{- if .Values.kubernetes.followConfigMap }}
            - --config-map={{ .Values.routingConfigMap | default $name }}
            {{- end }}
            - --listen=[::]:8080
            - --admin-listen=[::]:8082
            - --workers={{ .Values.workers }}
            - --mode={{ .Values.mode }}
            - --log-format={{ .Values.logFormat }}
            - --shutdown-delay={{ .Values.shutdown.delaySeconds }}s
            - --shutdown-timeout={{ .Values.shutdown.timeoutSeconds }}s
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 8082}
          # GKE's Ingress copies this probe, but only if it is on the port that serves.
          {{- $settings := toJson (list .Values.extraArgs .Values.extraEnv) }}
          {{- $hasTls := or (contains "--tls-cert" $settings) (contains "FAAS_FEDERATED_TLS_CERT" $settings) }}
          readinessProbe:
            httpGet: {path: /readyz/process, port: http, scheme: {{ ternary "HTTPS" "HTTP" $hasTls }}}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole directory: Kubernetes never updates a file that is mounted by subPath.
            - {name: config, mountPath: /etc/faas-federated, readOnly: true}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          projected:
            sources:
              - configMap:
                  name: {{ .Values.routingConfigMap | default $name | quote }}
              - secret:
                  name: {{ $name }}
                  optional: true
              {{- range .Values.secrets }}
              - secret:
                  {{- toYaml . | nindent 18 }}
              {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "faas-federated.selector" $ | nindent 14 }}
        {{- end }}
      {{- with include "faas-federated.scheduling" . }}
      {{- . | indent 6 }}
      {{- end }}
