# For the provider and the CLI: any engine that is ready.
apiVersion: v1
kind: Service
metadata:
  name: kafka-mirror
spec:
  selector:
    app.kubernetes.io/name: kafka-mirror
  ports:
    - { name: api, port: 7979, targetPort: api }
---
# For the engines, which pass requests on to each other by name, and may own a shard before a probe finds them ready.
apiVersion: v1
kind: Service
metadata:
  name: kafka-mirror-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: kafka-mirror
  ports:
    - { name: api, port: 7979, targetPort: api }
