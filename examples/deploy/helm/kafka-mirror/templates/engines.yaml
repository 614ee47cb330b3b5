# A StatefulSet only for its pods' stable names, which the certificate must name. The engines keep nothing on disk.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "kafka-mirror.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  serviceName: {{ .Release.Name }}-peers
  selector:
    matchLabels:
      {{- include "kafka-mirror.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kafka-mirror.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kafka-mirror.labels" . | nindent 14 }}
      containers:
        - name: engine
          image: {{ required "set image to the one that you built from examples/deploy/Dockerfile" .Values.image | quote }}
          args:
            - serve
            - --command-config=/etc/kafka-mirror/destination.properties
            - --listen=:7979
            - --advertise=https://$(POD_NAME).{{ .Release.Name }}-peers.$(POD_NAMESPACE).svc:7979
            - --tls-cert-file=/etc/kafka-mirror/tls.crt
            - --tls-key-file=/etc/kafka-mirror/tls.key
            - --token-file=/etc/kafka-mirror/tokens
            - --read-token-file=/etc/kafka-mirror/read-tokens
            - --secret-key-file=/etc/kafka-mirror/secret.key
            - --log-format=json
            {{- with .Values.caKey }}
            - --tls-ca-file=/etc/kafka-mirror/{{ . }}
            {{- end }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: api
              containerPort: 7979
          livenessProbe:
            httpGet: { path: /healthz, port: api, scheme: HTTPS }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: api, scheme: HTTPS }
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: settings
              mountPath: /etc/kafka-mirror
              readOnly: true
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: settings
          secret:
            secretName: {{ include "kafka-mirror.secret" . }}
            defaultMode: 0440
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
