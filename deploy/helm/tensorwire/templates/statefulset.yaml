{{- include "tensorwire.check" . }}
{{- $data := .Values.persistence }}
{{- $resources := deepCopy (.Values.resources | default dict) }}
{{- if .Values.gpu.count }}
{{- $resources = mergeOverwrite $resources (dict "limits" (dict .Values.gpu.resourceName .Values.gpu.count)) }}
{{- end }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "tensorwire.name" . | quote }}
  labels:
    {{- include "tensorwire.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "tensorwire.name" . | quote }}
  replicas: {{ int .Values.replicaCount }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "tensorwire.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tensorwire.labels" . | nindent 8 }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "9464" }}
      {{- with merge (dict) (.Values.podAnnotations | default dict) (ternary $scrape (dict) .Values.metrics.enabled) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      # A service named tensorwire would add variables that start with TENSORWIRE_, as our settings do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      {{- range $key := list "imagePullSecrets" "runtimeClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: server
          image: {{ printf "%s:%v" .Values.image.repository (kindIs "string" $tag | ternary $tag (int64 $tag)) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --listen=0.0.0.0:50051
            - --health-listen=0.0.0.0:50052
            {{- if .Values.metrics.enabled }}
            - --metrics-listen=0.0.0.0:9464
            {{- end }}
            {{- if .Values.tokens.enabled }}
            - --token-file=/etc/tensorwire/tokens/tokens
            {{- if and (not .Values.tokens.existingSecret) (has "admin" .Values.tokens.identities) }}
            - --operator=admin
            {{- end }}
            {{- end }}
            {{- if .Values.tls.enabled }}
            - --tls-cert=/etc/tensorwire/tls/tls.crt
            - --tls-key=/etc/tensorwire/tls/tls.key
            {{- end }}
            {{- if .Values.tls.clientCaSecret }}
            - --tls-client-ca=/etc/tensorwire/client-ca/ca.crt
            {{- end }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            # A variable, so that a --device among extraArgs replaces it.
            - name: TENSORWIRE_DEVICE
              value: {{ include "tensorwire.devices" . | quote }}
            - name: TENSORWIRE_DATA_DIR
              value: {{ ternary "/data" "" $data.enabled | quote }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: grpc
              containerPort: 50051
            - name: health
              containerPort: 50052
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: 9464
            {{- end }}
          # The kubelet speaks no TLS and has no certificate, so it asks the port for health alone.
          # Only readiness waits for the persisted functions to load.
          startupProbe:
            grpc:
              port: 50052
              service: liveness
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          # A few of NumPy's routines keep health waiting, and a restart loses every tensor.
          {{- range list "readinessProbe" "livenessProbe" }}
          {{ . }}:
            grpc:
              port: 50052
              {{- if eq . "livenessProbe" }}
              service: liveness
              {{- end }}
            periodSeconds: 10
            timeoutSeconds: 60
            failureThreshold: 3
          {{- end }}
          resources:
            {{- toYaml $resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: cache
              mountPath: /cache
            {{- if $data.enabled }}
            - name: data
              mountPath: /data
            {{- end }}
            {{- $secrets := dict }}
            {{- if .Values.tokens.enabled }}
            {{- $_ := set $secrets "tokens" (include "tensorwire.tokensSecret" .) }}
            {{- end }}
            {{- if .Values.tls.enabled }}
            {{- $_ := set $secrets "tls" (include "tensorwire.tlsSecret" .) }}
            {{- end }}
            {{- with .Values.tls.clientCaSecret }}
            {{- $_ := set $secrets "client-ca" . }}
            {{- end }}
            {{- range $volume, $_ := $secrets }}
            - name: {{ $volume }}
              mountPath: /etc/tensorwire/{{ $volume }}
              readOnly: true
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {}
        {{- if and $data.enabled $data.existingClaim }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ $data.existingClaim | quote }}
        {{- end }}
        {{- range $volume, $secret := $secrets }}
        - name: {{ $volume }}
          secret:
            secretName: {{ $secret | quote }}
            defaultMode: 288 # 0440
            {{- if eq $volume "client-ca" }}
            items: # and not the CA's key, if the Secret has that too
              - key: ca.crt
                path: ca.crt
            {{- end }}
        {{- end }}
  {{- if and $data.enabled (not $data.existingClaim) }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $data.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ $data.size }}
  {{- end }}
