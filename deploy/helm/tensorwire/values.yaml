# Each replica is a server of its own, with its own sessions, names and volume.
replicaCount: 1

image:
  # Build the Dockerfile, push it, and name it here. No registry answers to this default.
  repository: registry.invalid/tensorwire
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

gpu:
  # For each replica. With 0, it computes on the CPU.
  count: 1
  resourceName: nvidia.com/gpu

tokens:
  enabled: true
  # A Secret whose key `tokens` has a line `identity token` for each caller.
  existingSecret: ""
  # Without one, the chart makes a token for each of these, and keeps it over upgrades.
  # A change reaches the running servers within about a minute, with no restart.
  # `admin` is an --operator, who sees everyone's use.
  identities: [admin]

tls:
  enabled: true
  # A Secret with tls.crt and tls.key.
  existingSecret: ""
  # Without one, the chart makes a certificate for the pods' names, localhost, and these hosts.
  extraHosts: []
  # A Secret with ca.crt. Only clients with a certificate from that CA are let in.
  clientCaSecret: ""

# Allows TLS or authentication to be turned off.
insecure: false

# The server's --data-dir. When this is off, the server keeps no files.
persistence:
  enabled: true
  size: 20Gi
  storageClass: ""
  # One claim for all replicas, instead of one each.
  existingClaim: ""

# Prometheus metrics on port 9464. They name identities, and need no token.
metrics:
  enabled: true

# More flags, such as --quota=16GiB or --log-format=json.
extraArgs: []
# More variables, as in a container's `env`.
extraEnv: []

# The GPUs are added to the limits. Tensors on the CPU stay within 80% of the memory limit.
# With none, they could take that much of the node.
resources:
  requests:
    cpu: "1"
    memory: 2Gi
  limits:
    memory: 16Gi

runtimeClassName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
