{{/* At most 52 characters, which leaves room for the suffixes that a StatefulSet adds. */}}
{{- define "tensorwire.name" -}}
{{- $name := .Release.Name | replace "." "-" }}
{{- ternary $name (printf "%s-tensorwire" $name) (contains "tensorwire" $name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "tensorwire.selector" -}}
app.kubernetes.io/name: tensorwire
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tensorwire.labels" -}}
{{ include "tensorwire.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tensorwire.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "tensorwire.name" .)) }}
{{- end }}

{{- define "tensorwire.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "tensorwire.name" .)) }}
{{- end }}

{{/* Named, so that a GPU that cannot be used is an error and not a slow server. */}}
{{- define "tensorwire.devices" -}}
{{ range until (int .Values.gpu.count) }}cuda:{{ . }},{{ end }}cpu:0
{{- end }}

{{/* What the server would refuse at start is refused here, before anything is installed. */}}
{{- define "tensorwire.check" -}}
{{- $tls := .Values.tls }}
{{- if and $tls.clientCaSecret (not $tls.enabled) }}
{{- fail "tls.clientCaSecret needs tls.enabled" }}
{{- end }}
{{- if not (or .Values.insecure (and $tls.enabled (or .Values.tokens.enabled $tls.clientCaSecret))) }}
{{- fail "a server needs tls.enabled, with tokens.enabled or tls.clientCaSecret; or else insecure=true" }}
{{- end }}
{{- end }}
