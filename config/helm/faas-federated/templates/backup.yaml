{{- if .Values.backup.enabled }}
{{- $name := include "faas-federated.name" . }}
apiVersion: batch/v1
kind: CronJob
metadata:
  # A CronJob's name may have 52 characters.
  name: {{ $name | trunc 45 | trimSuffix "-" }}-backup
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "faas-federated.labels" . | nindent 4 }}
spec:
  schedule: {{ .Values.backup.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 1800
      template:
        metadata:
          # Another name than the federator's, so that its Services do not select this pod.
          labels:
            app.kubernetes.io/name: faas-federated-backup
            app.kubernetes.io/instance: {{ .Release.Name | quote }}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            {{- $ownVolume := dict "fsGroup" 65532 "fsGroupChangePolicy" "OnRootMismatch" }}
            {{- merge (deepCopy .Values.podSecurityContext) $ownVolume | toYaml | nindent 12 }}
          containers:
            - name: export
              image: {{ include "faas-federated.image" . | quote }}
              imagePullPolicy: {{ .Values.image.pullPolicy }}
              args:
                - export
                - --gateway=http://{{ $name }}:{{ .Values.service.port }}
                - {{ printf "--username=%s" .Values.backup.username | quote }}
                - --password-file=/login/password
                - --output=/backups/federation.json
                - --keep={{ .Values.backup.keep }}
              resources:
                {{- toYaml .Values.resources | nindent 16 }}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: login, mountPath: /login, readOnly: true}
                - {name: backups, mountPath: /backups}
          volumes:
            - name: login
              secret:
                secretName: {{ $name }}
                items: [{key: {{ .Values.backup.passwordKey | quote }}, path: password}]
            - name: backups
              persistentVolumeClaim:
                claimName: {{ required "set backup.claim to the PersistentVolumeClaim for the backups" .Values.backup.claim | quote }}
          {{- with include "faas-federated.scheduling" . }}
          {{- . | indent 10 }}
          {{- end }}
{{- end }}
