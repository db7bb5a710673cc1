# Fails, naming each field, if the subject's spec cannot give a cluster.
- let:
    oci: ${{ self.spec.oci }}
    network: ${{ oci.network }}
    roles: [control-plane, control-plane-endpoint, service-lb, worker]
    pools: ${{ map(oci.workers, .name) }}
    mistakes:
      - $for: field in ["compartment", "imageId"]
        $if: ${{ (oci[field] ?? "") == "" }}
        text: spec.oci.${{ field }} is required
      - $if: ${{ network.createVCN && (network.vcn ?? "") != "" }}
        text: spec.oci.network.vcn cannot go with createVCN
      - $if: ${{ network.createVCN && len(network.subnets) > 0 }}
        text: spec.oci.network.subnets cannot go with createVCN
      - $if: ${{ !network.createVCN && (network.vcn ?? "") == "" }}
        text: spec.oci.network.vcn is required without createVCN
      - $if: ${{ !network.createVCN && sort(map(network.subnets, .role)) != roles }}
        text: spec.oci.network.subnets must have one subnet for each of the roles ${{ join(roles, ", ") }}
      - $for: name in uniq(pools)
        $if: "${{ count(pools, # == name) > 1 }}"
        text: spec.oci.workers has more than one pool named ${{ name }}
      - $if: ${{ self.metadata.name + "-control-plane" in pools }}
        text: spec.oci.workers has a pool named ${{ self.metadata.name }}-control-plane, which is the control plane's name
      # An id becomes part of a URL, and must not lead a signed request elsewhere.
      - $for: i, subnet in network.subnets
        $if: ${{ !(subnet.id matches `^\w[\w.:-]*$`) }}
        text: spec.oci.network.subnets[${{ i }}].id is not an OCID

- if: ${{ len(mistakes) > 0 }}
  uses: fail
  with:
    reason: InvalidSpec
    message: ${{ join(map(mistakes, .text), "; ") }}
