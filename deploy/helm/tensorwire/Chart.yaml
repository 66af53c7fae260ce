apiVersion: v2
name: tensorwire
description: NumPy on a GPU that is somewhere else
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0" # for gRPC probes
