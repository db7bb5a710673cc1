description: Starts a Pod that runs the scaleSpec's script.
inputs:
  operation: {description: An entry of spec.controlOperations.}
  replicas: {description: What to scale to.}
steps:
  - let:
      spec: ${{ operation.scaleSpec }}

  - if: ${{ isEmpty(spec.scaleScripts) }}
    uses: fail
    with:
      reason: ScaleFailed
      message: spec.controlOperations[${{ operation.name }}] needs scaleScripts

  - id: library
    uses: ../objects/library.yaml
    with: {what: scale scripts, name: "${{ spec.scaleScripts }}"}

  - id: copy
    let:
      result: {object: "${{ copyOf(self, steps.library.configMap) }}"}

  - id: clone
    uses: ../objects/create.yaml
    with: {object: "${{ steps.copy.result.object }}"}

  # The Pod's name comes from this step's text. A tick that is in progress when that changes starts a second Pod.
  - reason: ScaleFailed
    uses: scale
    with:
      name: ${{ spec.objName }}
      replicas: ${{ replicas }}
      script:
        configMap: ${{ steps.copy.result.object.metadata.name }}
        image: ${{ params.scaleImage }}
        serviceAccountName: ${{ spec.serviceAccountName }}
outputs:
  metrics: ${{ steps.clone.metrics }}
