# docs/kubernetes.md explains these.

# `node` is one pod with its own catalog. `cluster` is proxies and storage nodes on PostgreSQL.
mode: node

image:
  # Where you pushed the image that you built from the Containerfile.
  repository: ""
  # The chart's appVersion, unless you set it.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The admin's access key. Its secret is made at random, and kept in a Secret.
accessKey: admin
# A Secret of your own instead, with the keys secret-key, metrics-token and, for a cluster, cluster-secret.
existingSecret: ""
# Buckets to make if they are missing.
buckets: []

# Any other settings, as the text of a TOML file. Don't put secrets here.
settings: ""
# More variables for the pods that serve clients, in the form of a container's `env`.
env: []
# A Secret of type kubernetes.io/tls, for HTTPS.
tlsSecret: ""
# A Secret whose key root-key holds the root key, for encryption at rest. Storage nodes never get it.
encryptionSecret: ""
# Use "[::]" where pods have IPv6 addresses.
listenHost: 0.0.0.0

# The lone node, or each of a cluster's storage nodes.
storage:
  # Volumes for each pod. Kubernetes doesn't let a StatefulSet's number or size of these change.
  disks: 1
  size: 100Gi
  storageClass: ""
  # In a cluster: the pods in each zone, or in all if `zones` is empty. By default 1 in each zone, or 3.
  replicas: null
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  nodeSelector: {}
  tolerations: []

# The rest, down to `service`, is for a cluster.

# The values of your nodes' label topology.kubernetes.io/zone. Without them, copies are kept on different nodes.
zones: []
# Encrypts what passes between the pods.
clusterTls: true

proxy:
  # The pods in each zone, or in all if `zones` is empty. By default 1 in each zone, or 2.
  replicas: null
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  nodeSelector: {}
  tolerations: []

catalog:
  # A Secret with the postgres:// URL of an existing database. Without it, CloudNativePG makes one.
  existingSecret: ""
  existingSecretKey: uri
  cloudNativePG:
    instances: 3
    size: 20Gi
    storageClass: ""
    resources:
      requests: { cpu: 500m, memory: 1Gi }
    # Merged into the Cluster's `spec`: backups, for one.
    spec: {}

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  # With a host, there is an Ingress.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  # For the first two, so that your Prometheus selects them.
  labels: {}
