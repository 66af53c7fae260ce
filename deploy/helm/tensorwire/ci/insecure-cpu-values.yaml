# Everything that can be off is off.
gpu: { count: 0 }
tokens: { enabled: false }
tls: { enabled: false }
insecure: true
persistence: { enabled: false }
metrics: { enabled: false }
