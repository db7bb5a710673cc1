{{- /* The CRD outlives the release, so the policy must too: a Workflow written unchecked would run after the next install. */}}
{{- range .Files.Get "files/policy.yaml" | fromYamlArray }}
---
{{ dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) | merge . | toYaml }}
{{- end }}
