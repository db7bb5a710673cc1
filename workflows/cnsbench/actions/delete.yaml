description: Deletes the oldest object that the deleteSpec matches, whoever made it.
inputs:
  operation: {description: An entry of spec.controlOperations.}
steps:
  - reason: DeleteFailed
    uses: delete-object
    with:
      apiVersion: ${{ operation.deleteSpec.apiVersion }}
      kind: ${{ operation.deleteSpec.kind }}
      selector: ${{ operation.deleteSpec.selector }}
      # flowd can delete more than a Benchmark's author may, so nothing outside the Benchmark's namespace counts.
      where: ${{ object.metadata.namespace == self.metadata.namespace }}
      oldest: 1
