# Generated secrets for a team, and one volume for all replicas.
tokens: { identities: [alice, bob] }
tls: { extraHosts: [gpu.example.com, 192.0.2.7] }
persistence: { existingClaim: datasets }
