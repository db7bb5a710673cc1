# Scale: starts a Pod whose script, named by the scaleSpec `spec` of the operation `name`, scales to `replicas`.
# Gives clone.result.metrics.
- if: ${{ (spec.scaleScripts ?? "") == "" }}
  uses: fail
  with:
    reason: ScaleFailed
    message: spec.controlOperations[${{ name }}] needs scaleScripts

- id: source
  uses: ../objects/library.yaml
  with: {what: scale scripts, name: "${{ spec.scaleScripts }}"}

- id: copy
  uses: ../objects/clone.yaml
  with: {source: "${{ steps.source.found }}"}

- id: clone
  uses: ../objects/create.yaml
  with: {object: "${{ steps.copy.result.object }}"}

- reason: ScaleFailed
  uses: scale
  with:
    name: ${{ spec.objName }}
    replicas: ${{ replicas }}
    script:
      configMap: ${{ steps.copy.result.object.metadata.name }}
      image: ${{ params.scaleImage }}
      serviceAccountName: ${{ spec.serviceAccountName }}
