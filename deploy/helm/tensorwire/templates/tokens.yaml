{{- if and .Values.tokens.enabled (not .Values.tokens.existingSecret) }}
{{- $name := include "tensorwire.tokensSecret" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $file := "" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "tensorwire.labels" . | nindent 4 }}
data:
  {{- range .Values.tokens.identities }}
  {{- $key := printf "token-%s" . }}
  {{- $token := get $kept $key | b64dec | default (randAlphaNum 48) }}
  {{- $file = printf "%s%s %s\n" $file . $token }}
  {{ $key }}: {{ $token | b64enc | quote }}
  {{- end }}
  tokens: {{ $file | b64enc | quote }}
{{- end }}
