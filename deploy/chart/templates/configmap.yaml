apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "flowd.metadata" . | nindent 2 }}
data:
  allowed-hosts: |
    # What workflows may connect to, one to a line.
    {{- range .Values.allowedHosts }}
    {{ . }}
    {{- end }}
