description: The networkSpec for a VCN that exists.
functions:
  # `ociSubnets` has what OCI says of each subnet, by its id.
  existingVCN(network, ociSubnets):
    skipNetworkManagement: true
    vcn:
      id: ${{ network.vcn }}
      subnets:
        - $for: subnet in network.subnets
          id: ${{ subnet.id }}
          role: ${{ subnet.role }}
          name: ${{ subnet.role }}
          cidr: ${{ ociSubnets[subnet.id].cidrBlock }}
          type: '${{ isPublic(ociSubnets[subnet.id]) ? "public" : "private" }}'

  # A subnet that lacks either flag is private.
  isPublic(ociSubnet): ${{ ociSubnet.prohibitPublicIpOnVnic == false && ociSubnet.prohibitInternetIngress == false }}
