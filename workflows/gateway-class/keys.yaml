description: A key is NAMESPACE/NAME. Lists are joined through maps by key, so that the work stays in step with their length.
functions:
  keyOf(object): ${{ object.metadata.namespace }}/${{ object.metadata.name }}

  # The key of what a reference names, if it is written in the namespace `from`.
  keyOfRef(ref, from): ${{ ref.namespace ?? from }}/${{ ref.name }}
