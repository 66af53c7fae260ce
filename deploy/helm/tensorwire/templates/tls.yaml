{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $name := include "tensorwire.tlsSecret" . }}
{{- $service := printf "%s.%s" (include "tensorwire.name" .) .Release.Namespace }}
{{- $hosts := list "localhost" }}
{{- $addresses := list "127.0.0.1" }}
{{- range list "" ".svc" ".svc.cluster.local" }}
{{- $hosts = append $hosts (printf "*.%s%s" $service .) }}
{{- end }}
{{- range .Values.tls.extraHosts }}
{{- if regexMatch "^[0-9.]+$" . }}
{{- $addresses = append $addresses . }}
{{- else }}
{{- $hosts = append $hosts . }}
{{- end }}
{{- end }}
{{- $all := concat $hosts $addresses | join "," }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "tensorwire.labels" . | nindent 4 }}
  annotations:
    tensorwire/hosts: {{ $all | quote }}
data:
  {{- if eq $all (dig "metadata" "annotations" "tensorwire/hosts" "" $kept) }}
  {{- toYaml $kept.data | nindent 2 }}
  {{- else }}
  {{- $ca := genCA "tensorwire-ca" 825 }}
  {{- $pair := genSignedCert "tensorwire" $addresses $hosts 825 $ca }}
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $pair.Cert | b64enc }}
  tls.key: {{ $pair.Key | b64enc }}
  {{- end }}
{{- end }}
