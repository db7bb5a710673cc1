description: Reads the Kubernetes version and the image tags of the subject's OCNE release.
steps:
  - id: metadata
    uses: get-object
    with: {apiVersion: v1, kind: ConfigMap, namespace: verrazzano-capi, name: ocne-metadata, optional: true}

  - if: ${{ steps.metadata.data.mapping == nil }}
    uses: fail
    with:
      reason: MissingInput
      message: 'ConfigMap verrazzano-capi/ocne-metadata ${{ steps.metadata == nil ? "does not exist" : "has no key mapping" }}'

  - id: mapping
    reason: InvalidMetadata
    let:
      mapping: ${{ fromYAML(steps.metadata.data.mapping) }}
      versions: ${{ filter(keys(mapping), string(mapping[#].Release ?? "") == self.spec.ocne.version) }}
      version: ${{ last(sortBy(versions, semver(#))) }}

  - if: ${{ version == nil }}
    uses: fail
    with:
      reason: MissingInput
      message: ConfigMap verrazzano-capi/ocne-metadata has no release ${{ self.spec.ocne.version }}, which spec.ocne.version asks for

  # A tag that is missing fails here.
  - id: chosen
    reason: InvalidMetadata
    let:
      tags:
        coredns: ${{ string(mapping[version]["container-images"].coredns) }}
        etcd: ${{ string(mapping[version]["container-images"].etcd) }}
        tigeraOperator: ${{ string(mapping[version]["container-images"]["tigera-operator"]) }}
outputs:
  kubernetes: ${{ version }}
  imageTags: ${{ tags }}
