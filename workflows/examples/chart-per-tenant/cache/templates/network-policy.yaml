{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote .Release.Name }}
spec:
  podSelector:
    matchLabels: {example.com/cache: {{ quote .Release.Name }}}
  ingress:
    - from: [{podSelector: {}}]
{{- end }}
