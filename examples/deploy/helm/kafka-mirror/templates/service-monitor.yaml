{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "kafka-mirror.labels" . | fromYaml | merge (dict) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # Both services lead to every engine. Scraping both would count each partition twice.
  selector:
    matchLabels:
      {{- include "kafka-mirror.labels" . | nindent 6 }}
      app.kubernetes.io/component: peers
  endpoints:
    - port: api
      path: /metrics
      scheme: https
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials:
          name: {{ include "kafka-mirror.secret" . }}
          key: {{ .Values.serviceMonitor.tokenKey | quote }}
      tlsConfig:
        serverName: {{ include "kafka-mirror.host" . }}
        ca:
          secret:
            name: {{ include "kafka-mirror.secret" . }}
            key: {{ .Values.caKey | default "tls.crt" | quote }}
      # The rules and the dashboard expect one job for each destination, whose name begins with kafka-mirror.
      relabelings:
        - action: replace
          targetLabel: job
          replacement: kafka-mirror/{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}
