# The text of toolpin's config file: --set-file config=toolpin.yaml. The chart follows its
# `store`, `grpc` and `drainTimeout`, and mounts it unchanged at /etc/toolpin/toolpin.yaml.
config: ""

# Files that the config names by a relative path, by name: --set-file 'files.toolpin\.lock=toolpin.lock'.
files: {}

# Names of existing Secrets. Each is mounted at /secrets/NAME.
secrets: []

# More than one needs `store` in the config.
replicas: 1

# With grpc.meshIdentity: whether Istio redirects the pod's traffic to its sidecar. Without istio-cni that takes a
# privileged init container, which the baseline and restricted standards refuse. If false, the sidecar holds the
# gRPC port itself, and all else, such as the store and sync, goes outside the mesh.
interception: true

image:
  # An image built from the repository's Dockerfile. Required.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# The volume that holds pins, the keyring and the audit log when the config has no `store`.
volume:
  size: 10Gi
  storageClass: ""

# GOMEMLIMIT is 90% of the memory limit, unless `env` sets it. That covers the default limits.heldBytes
# twice over, and a full schema cache and table of counters. Raise it with those.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 2Gi}

# More environment variables, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
