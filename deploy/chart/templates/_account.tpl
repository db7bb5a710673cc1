{{/* A shipped workflow's ServiceAccount, with its roles and bindings. */}}
{{- define "flowd.account" }}
{{- $account := dict "name" .workflow.spec.serviceAccountName "namespace" .workflow.metadata.namespace }}
{{- $role := printf "flowd:%s:%s" $account.namespace .workflow.metadata.name }}
{{- $rights := .chart.Files.Get (printf "files/workflows/%s/rights.tpl" .workflow.metadata.name) }}
{{- /* Params may name one namespace twice, and it gets one Role. */}}
{{- $byNamespace := dict }}
{{- range tpl $rights (dict "Template" .chart.Template "Release" .chart.Release "params" .params) | fromYamlArray }}
  {{- $_ := set $byNamespace .namespace (concat (get $byNamespace .namespace | default list) .rules) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $account }}
{{- range $namespace, $rules := $byNamespace }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := empty $namespace | ternary (dict "name" $role) (dict "name" $role "namespace" $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules:
{{ toYaml $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $role }}}
subjects:
  - {{ merge (dict "kind" "ServiceAccount") $account | toJson }}
{{- end }}
{{- end }}
