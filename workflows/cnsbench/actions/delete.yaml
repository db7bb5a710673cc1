description: Deletes the oldest object that the deleteSpec matches, whoever made it.
inputs:
  spec: {description: The deleteSpec of an entry of spec.controlOperations.}
steps:
  - reason: DeleteFailed
    uses: delete-object
    with:
      apiVersion: ${{ spec.apiVersion }}
      kind: ${{ spec.kind }}
      selector: ${{ spec.selector }}
      # flowd can delete more than a Benchmark's author may, so nothing outside the Benchmark's namespace counts.
      where: ${{ object.metadata.namespace == self.metadata.namespace }}
      oldest: 1
