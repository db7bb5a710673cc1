description: Starts a Pod that runs the scaleSpec's script.
inputs:
  operation: {description: An entry of spec.controlOperations.}
  replicas: {description: What to scale to.}
steps:
  - if: ${{ isEmpty(operation.scaleSpec.scaleScripts) }}
    uses: fail
    with:
      reason: ScaleFailed
      message: spec.controlOperations[${{ operation.name }}] needs scaleScripts

  - id: library
    uses: ../objects/library.yaml
    with: {what: scale scripts, name: "${{ operation.scaleSpec.scaleScripts }}"}

  - let:
      scripts: ${{ copyOf(self, steps.library.configMap) }}

  - id: create
    uses: ../objects/create.yaml
    with: {object: "${{ scripts }}"}

  - reason: ScaleFailed
    uses: scale
    with:
      name: ${{ operation.scaleSpec.objName }}
      replicas: ${{ replicas }}
      script:
        configMap: ${{ scripts.metadata.name }}
        image: ${{ params.scaleImage }}
        serviceAccountName: ${{ operation.scaleSpec.serviceAccountName }}
outputs:
  metrics: ${{ steps.create.metrics }}
