# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: config-reload
spec:
  description: Rolls a Deployment when the data of a ConfigMap or Secret that it uses changes.
  functions:
    # The references of a Pod, by kind. Each list has nil where a place refers to something else.
    referencesOf(pod):
      $let:
        containers: ${{ concat(pod.containers, pod.initContainers) }}
        env: ${{ containers | map(.env ?? []) | flatten() | map(.valueFrom) }}
        envFrom: ${{ containers | map(.envFrom ?? []) | flatten() }}
        projected: ${{ pod.volumes | map(.projected.sources ?? []) | flatten() }}
      ConfigMap: ${{ concat(map(env, .configMapKeyRef), map(envFrom, .configMapRef), map(projected, .configMap), map(pod.volumes, .configMap)) }}
      Secret: ${{ concat(map(env, .secretKeyRef), map(envFrom, .secretRef), map(projected, .secret), map(pod.volumes, .secret)) }}
  triggers:
    - watch: {apiVersion: apps/v1, kind: Deployment, selector: example.com/reload=true}
  steps:
    - id: sources
      for:
        - kind, references in referencesOf(self.spec.template.spec)
        - reference in references
      if: ${{ reference != nil }}
      steps:
        - let:
            name: ${{ reference.name ?? reference.secretName }}
        # It waits for one that is required, since new Pods could not start without it.
        - id: object
          uses: get-object
          with: {apiVersion: v1, kind: "${{ kind }}", name: "${{ name }}", optional: "${{ reference.optional ?? false }}"}
        - id: seen
          let:
            source: ${{ kind }}/${{ name }}
            digest: ${{ sha256([steps.object.data ?? null, steps.object.binaryData ?? null]) }}
    - let:
        digests: ${{ steps.sources | map([.seen.source, .seen.digest]) | fromPairs() }}
    - id: roll
      once: ${{ digests }}
      steps:
        # What is seen for the first time is no change: an edit that adds it rolls the Deployment by itself.
        - if: ${{ any(keys(digests), {# in previous && previous[#] != digests[#]}) }}
          uses: patch-object
          with:
            mergePatch:
              spec:
                template:
                  metadata:
                    annotations:
                      # Not a digest, from which a reader could guess a password.
                      example.com/reloaded: ${{ randomString(12) }}
