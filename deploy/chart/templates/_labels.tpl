{{/* Names are fixed, since one flowd runs all of a cluster's Workflows: Helm refuses a second release. */}}
{{- define "flowd.labels" -}}
app.kubernetes.io/name: flowd
{{- end }}

{{- define "flowd.metadata" -}}
name: flowd
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "flowd.labels" . | nindent 2 }}
{{- end }}
