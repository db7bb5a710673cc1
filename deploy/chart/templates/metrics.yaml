{{- $metrics := .Values.metrics }}
{{- if $metrics.service.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "flowd.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "flowd.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.port }}, targetPort: http}
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
{{- if not $metrics.service.enabled }}
{{- fail "metrics.serviceMonitor.enabled needs metrics.service.enabled" }}
{{- end }}
{{- /* An upgrade keeps the token, and a Secret that someone else has made is left to them. */}}
{{- $secret := lookup "v1" "Secret" .Release.Namespace "flowd-metrics" }}
{{- if or (not $secret) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $secret) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "flowd.metadata" . | fromYaml | merge (dict "name" "flowd-metrics") | toYaml | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) $secret | quote }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- dict "labels" $metrics.serviceMonitor.labels | merge (include "flowd.metadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "flowd.labels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $metrics.serviceMonitor.interval | quote }}
      authorization:
        credentials: {name: flowd-metrics, key: token}
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- dict "labels" $metrics.prometheusRule.labels | merge (include "flowd.metadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "vector(0)) < 1" (print "vector(0)) < " .Values.shards) | fromYaml | toYaml | nindent 2 }}
{{- end }}
