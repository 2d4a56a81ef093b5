# The name of a Secret with the keys FAHAO_STORE and FAHAO_ADMIN_TOKEN. Required.
# The store must be one that all pods share: a node refuses to start on SQLite.
# Add the key FAHAO_WITNESS for a witness, which keeps the promise when no pod or disk survives a restore.
secret: ""

image:
  # Where you have pushed the image of deploy/Dockerfile.
  repository: fahao
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

replicas: 3

# Each node keeps a disk, on which it remembers what the store may forget. Never restore one from a snapshot.
# Kubernetes lets neither value change after the install.
disk:
  size: 1Gi
  # Default: the cluster's default class.
  storageClass: ""

# Who may call. With false, every caller needs a token, Prometheus too. With true, anyone who can reach the
# Service may draw from its open sequences, as Leaf's callers do.
allowAnonymous: false

# Serve the Redis protocol too, on port 6379.
resp: false

# Further flags of `fahao serve`, such as --resp-keys=redis.
args: []

# Callers can make a node hold 256 MiB. If you raise --max-memory, raise this limit by as much.
resources:
  requests: { cpu: 100m, memory: 64Mi }
  limits: { memory: 512Mi }

podAnnotations: {}
nodeSelector: {}
tolerations: []
