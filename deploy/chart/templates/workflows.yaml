{{- /* What flowd bundle prints, for this namespace and these params. The workflows are read as data, never as templates. */}}
{{- range $path, $_ := .Files.Glob "files/workflows/*/workflow.yaml" }}
{{- $workflow := $.Files.Get $path | fromYaml }}
{{- $name := $workflow.metadata.name }}
{{- $chosen := get ($.Values.workflows | default dict) $name | default dict }}
{{- if $chosen.enabled }}
{{- $params := dict }}
{{- range $param, $declared := $workflow.spec.params }}
  {{- $_ := set $params $param $declared.default }}
  {{- if hasKey ($chosen.params | default dict) $param }}
    {{- $value := get $chosen.params $param }}
    {{- $_ := set $params $param $value }}
    {{- /* A value stays data, even if it looks like an expression or a directive. */}}
    {{- if regexMatch `\$\{\{|"\$|null|\d{16}` (toRawJson $value) }}
      {{- $value = printf "${{ fromJSON(%q) }}" (toRawJson $value) }}
    {{- end }}
    {{- $_ := set $declared "default" $value }}
  {{- else if not (hasKey $declared "default") }}
    {{- fail (printf "set workflows.%s.params.%s: %s" $name $param $declared.description) }}
  {{- end }}
{{- end }}
{{- $_ := set $workflow.metadata "namespace" $.Release.Namespace }}
{{- include "flowd.account" (dict "chart" $ "workflow" $workflow "params" $params) }}
---
{{ toYaml $workflow }}
{{- else if and $.Release.IsUpgrade ($.Capabilities.APIVersions.Has $workflow.apiVersion) }}
{{- /* Helm would delete the account together with the Workflow, which needs it to release its subjects. */}}
{{- $live := lookup $workflow.apiVersion "Workflow" $.Release.Namespace $name }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $.Release.Name }}
{{- fail (printf "to turn %s off, first run: kubectl delete workflows.flowd.dev %s -n %s" $name $name $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- end }}
