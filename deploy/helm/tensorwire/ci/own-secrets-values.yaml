# Client certificates, the operator's own secrets, and every way to place a pod.
replicaCount: 3
image: { repository: registry.example.com/tensorwire, tag: 20260101 }
imagePullSecrets: [{ name: registry }]
gpu: { count: 2 }
tokens: { existingSecret: team-tokens }
tls: { existingSecret: server-tls, clientCaSecret: team-ca }
persistence: { storageClass: fast, size: 1Ti }
extraArgs: [--quota=16GiB, --log-format=json]
extraEnv: [{ name: CUPY_TF32, value: "1" }]
resources: { limits: { memory: 64Gi } }
runtimeClassName: nvidia
podAnnotations: { team: research }
nodeSelector: { pool: gpu }
tolerations: [{ key: nvidia.com/gpu, operator: Exists }]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: { matchLabels: { app.kubernetes.io/name: tensorwire } }
