description: How one of Cluster API's objects refers to a provider's.
functions:
  # `from` is the apiVersion of the object that holds the reference. Since v1beta2, Cluster API works out the version
  # by itself, and the namespace is always the holder's.
  reference(from, to):
    $let:
      byGroup: ${{ !(from endsWith "/v1beta1") }}
    apiGroup: '${{ byGroup ? split(to.apiVersion, "/")[0] : omit }}'
    apiVersion: "${{ byGroup ? omit : to.apiVersion }}"
    kind: ${{ to.kind }}
    name: ${{ to.name }}
    namespace: "${{ byGroup ? omit : (to.namespace ?? omit) }}"
