# One server, with TLS and tokens from ./secrets. `make serve` and `make serve-cpu` create those and
# start it. See docs/deployment.md.
name: tensorwire

x-server: &server
  command:
    - --token-file=/run/secrets/tokens
    - --tls-cert=/run/secrets/tls.crt
    - --tls-key=/run/secrets/tls.key
    - --metrics-listen=0.0.0.0:9464
  environment:
    - TENSORWIRE_OPERATOR=${TENSORWIRE_OPERATOR-admin}
    # Each is passed on if the shell or .env sets it.
    - TENSORWIRE_DEVICE
    - TENSORWIRE_MEMORY_LIMIT
    - TENSORWIRE_QUOTA
    - TENSORWIRE_SESSION_GRACE
    - TENSORWIRE_MAX_SESSIONS
    - TENSORWIRE_SESSIONS_PER_IDENTITY
    - TENSORWIRE_DISK_QUOTA
    - TENSORWIRE_LOG_FORMAT
  ports:
    - ${TENSORWIRE_PUBLISH:-50051}:50051
    - ${TENSORWIRE_PUBLISH_METRICS:-127.0.0.1:9464}:9464 # metrics name identities, and need no token
  volumes:
    # The folder, since a mount of one file would keep the old one after an editor has replaced it.
    - ./secrets/server:/run/secrets:ro
    - cache:/cache
    - data:/data
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped # the server exits when it loses a GPU
  stop_grace_period: 30s # running calls get 20

services:
  gpu:
    <<: *server
    profiles: [gpu]
    image: tensorwire:cuda${TENSORWIRE_CUDA:-12}
    pull_policy: build # never a registry's image of that name
    build:
      context: ..
      args:
        EXTRA: cuda${TENSORWIRE_CUDA:-12}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  cpu:
    <<: *server
    profiles: [cpu]
    image: tensorwire:cpu
    pull_policy: build
    build:
      context: ..
      args:
        EXTRA: server

volumes:
  cache:
  data:
