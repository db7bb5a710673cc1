# Creates `object` unless it exists. Outside the Benchmark's namespace it is not owned, and stays.
# Gives result.metrics, which is empty if nothing was created.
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

# Another Benchmark may have created it in between.
- id: result
  let:
    metrics:
      - $if: ${{ steps.applied.metadata.annotations["flowd.dev/owner"] contains self.metadata.uid }}
        type: createObj
        kind: ${{ object.kind }}
        name: ${{ object.metadata.name }}
