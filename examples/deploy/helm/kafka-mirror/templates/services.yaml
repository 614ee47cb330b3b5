# For the provider and the CLI: any engine that is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "kafka-mirror.labels" . | nindent 4 }}
    app.kubernetes.io/component: api
spec:
  selector:
    {{- include "kafka-mirror.labels" . | nindent 4 }}
  ports:
    - { name: api, port: 7979, targetPort: api }
---
# For the engines, which pass requests on to each other by name, and may own a shard before a probe finds them ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-peers
  labels:
    {{- include "kafka-mirror.labels" . | nindent 4 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "kafka-mirror.labels" . | nindent 4 }}
  ports:
    - { name: api, port: 7979, targetPort: api }
