# Delete: removes the oldest object that the deleteSpec `spec` matches, whoever made it.
- reason: DeleteFailed
  uses: delete-object
  with:
    apiVersion: ${{ spec.apiVersion }}
    kind: ${{ spec.kind }}
    selector: ${{ spec.selector }}
    # flowd can delete more than a Benchmark's author may, so nothing outside the Benchmark's namespace counts.
    where: ${{ object.metadata.namespace == self.metadata.namespace }}
    oldest: 1
