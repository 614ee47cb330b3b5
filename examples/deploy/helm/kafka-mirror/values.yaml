# Required: the image that you built from examples/deploy/Dockerfile, with its tag or digest.
image: ""
imagePullSecrets: []

replicas: 3

# The secret that is mounted at /etc/kafka-mirror. The default is the release's name.
secretName: ""
# The secret's key with the CA that signed tls.crt, such as cert-manager's ca.crt. Without one, tls.crt itself is trusted.
caKey: ""

# Further flags of `kafka-mirror serve`, and what they may need.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
serviceAccountName: ""

resources:
  requests: { cpu: 500m, memory: 512Mi }
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus Operator. Give them the labels by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # The secret's key with one of the read-only tokens, without a name or a line end.
  tokenKey: metrics-token
alerts:
  # The rules cover every release that the same Prometheus scrapes, so turn them on in only one.
  enabled: false
  labels: {}
