{{/* The labels that select one release's engines. */}}
{{- define "kafka-mirror.labels" -}}
app.kubernetes.io/name: kafka-mirror
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kafka-mirror.secret" -}}
{{ .Values.secretName | default .Release.Name | quote }}
{{- end }}

{{/* The name by which clients know the engines. The certificate must have it. */}}
{{- define "kafka-mirror.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc
{{- end }}
