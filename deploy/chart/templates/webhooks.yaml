{{- $webhooks := .Values.webhooks }}
{{- $metadata := include "flowd.metadata" . | fromYaml | merge (dict "name" "flowd-webhooks") }}
{{- range list "ingress" "httpRoute" "networkPolicy" }}
{{- if and (get $webhooks .).enabled (not $webhooks.enabled) }}
{{- fail (printf "webhooks.%s.enabled needs webhooks.enabled" .) }}
{{- end }}
{{- end }}
{{- if $webhooks.enabled }}
{{- if eq (int $webhooks.port) (int .Values.port) }}
{{- fail "webhooks.port must differ from port" }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- merge (pick $webhooks.service "annotations") $metadata | toYaml | nindent 2 }}
spec:
  type: {{ $webhooks.service.type }}
  selector:
    {{- include "flowd.labels" . | nindent 4 }}
  ports:
    - {name: webhooks, port: {{ $webhooks.service.port }}, targetPort: webhooks, appProtocol: http}
{{- with $webhooks.ingress }}
{{- if .enabled }}
{{- $host := required "set webhooks.ingress.host" .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- merge (pick . "annotations") $metadata | toYaml | nindent 2 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # A bearer token must not travel in the clear. With no Secret, the controller's default certificate serves.
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /hooks
            pathType: Prefix
            backend:
              service: {name: flowd-webhooks, port: {name: webhooks}}
{{- end }}
{{- end }}
{{- with $webhooks.httpRoute }}
{{- if .enabled }}
{{- if not .parentRefs }}
{{- fail "set webhooks.httpRoute.parentRefs" }}
{{- end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- pick . "parentRefs" "hostnames" | toYaml | nindent 2 }}
  rules:
    - matches: [{path: {type: PathPrefix, value: /hooks}}]
      backendRefs: [{name: flowd-webhooks, port: {{ $webhooks.service.port }}}]
{{- end }}
{{- end }}
{{- with $webhooks.networkPolicy }}
{{- if .enabled }}
{{- if not .from }}
{{- fail "set webhooks.networkPolicy.from, as a policy with no peer would let everyone in" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "flowd.labels" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $webhooks.port }}}]
      from: {{ toJson .from }}
    # A policy closes every port that it does not name, and this one is for probes and metrics.
    - ports: [{port: {{ $.Values.port }}}]
{{- end }}
{{- end }}
{{- end }}
