description: What keeps a subject's spec from giving a cluster.
functions:
  # A list of messages, each of which names its field.
  mistakesIn(self):
    $let:
      oci: ${{ self.spec.oci }}
      network: ${{ oci.network }}
      roles: [control-plane, control-plane-endpoint, service-lb, worker]
      pools: ${{ map(oci.workers, .name) }}
    # The providers' webhooks judge one object at a time, so what they would refuse is checked here, before any is made.
    $value:
      - $if: ${{ !(self.metadata.name matches `^[a-z0-9-]{2,44}$`) }}
        $value: metadata.name must have 2 to 44 characters, and no dot
      - $for: field in ["compartment", "imageId"]
        $if: ${{ !((oci[field] ?? "") startsWith "ocid") }}
        $value: 'spec.oci.${{ field }} ${{ isEmpty(oci[field]) ? "is required" : "is not an OCID" }}'
      - $if: ${{ (oci.region ?? "") matches `\s` }}
        $value: spec.oci.region must be the name of a region
      - $for: field in ["podCIDR", "serviceCIDR"]
        $let:
          block: ${{ self.spec.kubernetes.clusterNetwork[field] }}
        $if: ${{ block != nil && !isCIDR(block) }}
        $value: spec.kubernetes.clusterNetwork.${{ field }} is not a CIDR block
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
      - $for: i, pool in oci.workers
        $if: ${{ !isPoolName(pool.name ?? "") }}
        $value: spec.oci.workers[${{ i }}].name must be a DNS name in lower case, of at most 63 characters
      - $if: ${{ oci.controlPlane.shape == "" }}
        $value: spec.oci.controlPlane.shape is empty
      - $for: i, pool in oci.workers
        $if: ${{ pool.shape == "" }}
        $value: spec.oci.workers[${{ i }}].shape is empty
      # An id becomes part of a URL, and must not lead a signed request elsewhere.
      - $for: i, subnet in network.subnets
        $if: ${{ !(subnet.id matches `^\w[\w.:-]*$`) }}
        $value: spec.oci.network.subnets[${{ i }}].id is not an OCID

  # It is both the name of objects and the value of a label.
  isPoolName(name): ${{ len(name) <= 63 && all(split(name, "."), {# matches `^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`}) }}

  isCIDR(text):
    $let:
      parts: ${{ split(text, "/", 2) }}
    $value: >-
      ${{ len(parts) == 2 && parseIP(parts[0]) != nil && parts[1] matches `^\d{1,3}$` &&
          int(parts[1]) <= (parts[0] contains ":" ? 128 : 32) }}
