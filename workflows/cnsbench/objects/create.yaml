description: Creates an object unless it exists. Outside the Benchmark's namespace it is not owned, and stays.
inputs:
  object: {description: The manifest.}
steps:
  - id: existing
    reason: CreateFailed
    uses: get-object
    with:
      apiVersion: ${{ object.apiVersion }}
      kind: ${{ object.kind }}
      namespace: ${{ object.metadata.namespace }}
      name: ${{ object.metadata.name }}
      optional: true

  - id: applied
    if: ${{ steps.existing == nil || steps.existing.metadata.deletionTimestamp != nil }}
    reason: CreateFailed
    uses: apply-object
    with:
      object: ${{ object }}
      update: never
      keep: ${{ object.metadata.namespace != self.metadata.namespace }}
outputs:
  # Empty if nothing was created. Another Benchmark may have done so in between.
  metrics:
    - $if: ${{ madeFor(self, steps.applied) }}
      type: createObj
      kind: ${{ object.kind }}
      name: ${{ object.metadata.name }}
