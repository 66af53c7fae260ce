# Headless: a session belongs to one server, so clients name a pod and nothing balances their calls.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tensorwire.name" . | quote }}
  labels:
    {{- include "tensorwire.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A client that reconnects must find its server, however busy that is.
  publishNotReadyAddresses: true
  selector:
    {{- include "tensorwire.selector" . | nindent 4 }}
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
    {{- if .Values.metrics.enabled }}
    - name: metrics
      port: 9464
      targetPort: metrics
    {{- end }}
