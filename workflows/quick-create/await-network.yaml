# Gives `vcn`, with its id and its subnets' roles and ids, once they are known.
- id: made
  if: ${{ self.spec.oci.network.createVCN }}
  steps:
    - let:
        title: OCICluster ${{ self.metadata.namespace }}/${{ self.metadata.name }}

    - id: cluster
      uses: get-object
      with: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: OCICluster, name: "${{ self.metadata.name }}", optional: true}

    - if: ${{ steps.cluster == nil }}
      uses: fail
      with: {reason: MissingInput, message: "${{ title }} does not exist, so its network cannot be known"}

    # The provider writes the ids into the spec.
    - id: ready
      reason: WaitingForNetwork
      uses: wait-for-condition
      with:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: OCICluster
        name: ${{ self.metadata.name }}
        until: >-
          ${{ let vcn = object.spec.networkSpec.vcn;
              len(vcn.id) > 0 && len(vcn.subnets) > 0 && all(vcn.subnets, len(.role) > 0 && len(.id) > 0) }}
        message: ${{ title }} does not have the ids of its VCN and subnets yet

- id: vcn
  uses: render-template
  with:
    template: "${{ steps.made.ready.spec.networkSpec.vcn ?? {id: self.spec.oci.network.vcn, subnets: self.spec.oci.network.subnets} }}"
