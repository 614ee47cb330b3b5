{{- if .Values.alerts.enabled }}
{{- $rules := .Files.Get "alerts.yml" | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "kafka-mirror.labels" . | fromYaml | merge (dict) .Values.alerts.labels | toYaml | nindent 4 }}
spec:
  groups:
    {{- required "the chart's alerts.yml is a link that was not kept; copy examples/monitoring/alerts.yml over it" $rules.groups | toYaml | nindent 4 }}
{{- end }}
