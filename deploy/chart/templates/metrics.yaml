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
    - {port: metrics, interval: {{ $metrics.serviceMonitor.interval | quote }}}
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
