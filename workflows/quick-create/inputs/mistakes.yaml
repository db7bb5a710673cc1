description: What keeps a subject's spec from giving a cluster.
functions:
  # A list of messages, each of which names its field.
  mistakesIn(self):
    $let:
      oci: ${{ self.spec.oci }}
      network: ${{ oci.network }}
      roles: [control-plane, control-plane-endpoint, service-lb, worker]
      pools: ${{ map(oci.workers, .name) }}
    $value:
      - $for: field in ["compartment", "imageId"]
        $if: ${{ isEmpty(oci[field]) }}
        $value: spec.oci.${{ field }} is required
      - $if: ${{ network.createVCN && !isEmpty(network.vcn) }}
        $value: spec.oci.network.vcn cannot go with createVCN
      - $if: ${{ network.createVCN && !isEmpty(network.subnets) }}
        $value: spec.oci.network.subnets cannot go with createVCN
      - $if: ${{ !network.createVCN && isEmpty(network.vcn) }}
        $value: spec.oci.network.vcn is required without createVCN
      - $if: ${{ !network.createVCN && sort(map(network.subnets, .role)) != roles }}
        $value: spec.oci.network.subnets must have one subnet for each of the roles ${{ join(roles, ", ") }}
      - $for: name in uniq(pools)
        $if: "${{ count(pools, # == name) > 1 }}"
        $value: spec.oci.workers has more than one pool named ${{ name }}
      - $if: ${{ self.metadata.name + "-control-plane" in pools }}
        $value: spec.oci.workers has a pool named ${{ self.metadata.name }}-control-plane, which is the control plane's name
      # An id becomes part of a URL, and must not lead a signed request elsewhere.
      - $for: i, subnet in network.subnets
        $if: ${{ !(subnet.id matches `^\w[\w.:-]*$`) }}
        $value: spec.oci.network.subnets[${{ i }}].id is not an OCID
