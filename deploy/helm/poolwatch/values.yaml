# Replaces the name that the release's objects are given.
fullnameOverride: ""

image:
  # No image is published: build one from the Dockerfile and push it to your registry.
  repository: poolwatch
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry-login}].
imagePullSecrets: []

# The pool's name. It labels metrics and prefixes topics. Shippers must use the same one.
pool: default

# What poolwatch.toml would hold, as YAML with the same keys, for workers and the shipper:
#   settings:
#     profile: opportunistic
#     kafka: {partitions: 16}
#     detectors:
#       black_hole: {enabled: false}
# Addresses, paths and secrets have values of their own below, and are refused here.
settings: {}

# Single-file plugins, by file name: --set-file 'plugins.short_runs\.py=short_runs.py'
plugins: {}

# An existing Kafka. Secrets are existing ones in the release's namespace.
kafka:
  # HOST:PORT, with commas between. Required.
  brokers: ""
  # PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
  securityProtocol: PLAINTEXT
  # The CAs to trust, if not the system's.
  caSecret: ""
  caKey: ca.crt
  # A client certificate and its key, for mutual TLS.
  clientSecret: ""
  clientCertKey: tls.crt
  clientKeyKey: tls.key
  # SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN.
  saslMechanism: SCRAM-SHA-512
  username: ""
  passwordSecret: ""
  passwordKey: password

api:
  # An existing Secret with the bearer token that /api/ and /metrics require. The ServiceMonitor
  # sends it. Default: the chart makes one, NAME-generated-token, which `helm upgrade` keeps.
  # Name your own with `helm template` or Argo CD, where each rendering would make a new token.
  tokenSecret: ""
  tokenKey: token
  # With no tokenSecret, make no token: whoever reaches the pods can read findings and log lines.
  allowAnonymous: false
  # Where people reach the page, such as your Ingress. Links in alerts and dashboards lead there.
  # Default: the Service's name, which works only inside the cluster.
  pageUrl: ""

worker:
  # Workers beyond the number of partitions (8 unless settings.kafka says otherwise) stand idle.
  replicas: 2
  # "::" on an IPv6 cluster.
  listenHost: 0.0.0.0
  port: 9680
  # A worker uses one core at most. Its memory must hold the partitions of a failed peer too.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  extraEnv: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 9680
  annotations: {}

# Only for logs that the cluster can reach. Other hosts run the shipper under systemd.
# It needs settings.timezone, and exactly one of existingClaim and hostPath.
shipper:
  enabled: false
  # A PersistentVolumeClaim with the logs: one shipper reads it.
  existingClaim: ""
  # A folder on the nodes, such as /var/log/condor: each node gets a shipper.
  # The namespace must allow privileged pods, as it must for any hostPath.
  hostPath: ""
  # Files or folders in that volume to follow. Default: all of it.
  paths: []
  # The host that wrote the logs. Default: the node with hostPath, else the folder's name.
  host: ""
  # Where read positions are kept: a claim of their own with existingClaim, else on the node.
  stateSize: 1Gi
  stateStorageClass: ""
  stateHostPath: /var/lib/poolwatch
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {memory: 512Mi}
  extraEnv: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# For logs that rsyslog, Filebeat, Fluent Bit or Vector already puts in Kafka.
# It needs settings.timezone.
relay:
  # The topic with their lines. If it is empty, there are no relays.
  topic: ""
  # Of use up to the number of that topic's partitions.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  extraEnv: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# These two need the Prometheus Operator. kube-prometheus-stack by default selects only objects
# with the label `release: <its own release name>`.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # What `poolwatch plugin alerts` prints: --set-file prometheusRule.pluginAlerts=plugins.rules.yml
  pluginAlerts: ""

# A ConfigMap for each dashboard, for Grafana's sidecar to find by this label.
dashboards:
  enabled: false
  label: grafana_dashboard
  labelValue: "1"
  annotations: {}

# With these, pods meet the `restricted` Pod Security profile.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
