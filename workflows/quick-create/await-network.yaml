description: Waits until the ids of the VCN and its subnets are known.
functions:
  hasIDs(vcn): ${{ !isEmpty(vcn.id) && !isEmpty(vcn.subnets) && none(vcn.subnets, isEmpty(.role) || isEmpty(.id)) }}
steps:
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
          until: ${{ hasIDs(object.spec.networkSpec.vcn) }}
          message: ${{ title }} does not have the ids of its VCN and subnets yet
outputs:
  vcn: "${{ steps.made.ready.spec.networkSpec.vcn ?? {id: self.spec.oci.network.vcn, subnets: self.spec.oci.network.subnets} }}"
