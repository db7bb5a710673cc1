# Gives `spec`: the networkSpec for a VCN that exists, with what OCI says of its subnets.
- let:
    network: ${{ self.spec.oci.network }}
    principal: ${{ inputs.principal }}
    ids: ${{ uniq(map(network.subnets, .id)) }}
    # Put together from parts, since all that replace() makes of a Secret's region would be masked in messages.
    around: ${{ split(trimSuffix(params.ociURL, "/"), "{region}", 2) }}

# The region becomes part of the host's name, and must not lead a signed request elsewhere.
- if: ${{ len(around) > 1 && !(inputs.region matches "^[A-Za-z0-9-]+$") }}
  uses: fail
  with:
    reason: InvalidSpec
    message: spec.oci.region, or without it the region in the identity's Secret, must be the name of a region

- let:
    baseURL: '${{ len(around) == 1 ? around[0] : around[0] + inputs.region + around[1] }}'

- id: subnets
  for: id in ids
  reason: SubnetLookupFailed
  uses: http-request
  with:
    url: ${{ baseURL }}/20160918/subnets/${{ id }}
    timeLimit: 60s
    auth:
      oci:
        tenancy: ${{ principal.tenancy }}
        user: ${{ principal.user }}
        fingerprint: ${{ principal.fingerprint }}
        key: ${{ principal.key }}
        passphrase: ${{ principal.passphrase }}
        instancePrincipal: ${{ principal.isInstance }}
        metadataURL: ${{ params.metadataURL }}
        federationURL: ${{ params.federationURL }}

- let:
    answers: ${{ fromPairs(map(ids, [#, steps.subnets[#index].json])) }}

- for: id in ids
  if: ${{ type(answers[id]) != "map" || answers[id].cidrBlock == nil }}
  uses: fail
  with: {reason: SubnetLookupFailed, message: "OCI's answer for subnet ${{ id }} has no cidrBlock", retry: true}

- id: spec
  uses: render-template
  with:
    template:
      skipNetworkManagement: true
      vcn:
        id: ${{ network.vcn }}
        subnets:
          - $for: subnet in network.subnets
            id: ${{ subnet.id }}
            role: ${{ subnet.role }}
            name: ${{ subnet.role }}
            cidr: ${{ answers[subnet.id].cidrBlock }}
            type: >-
              ${{ let answer = answers[subnet.id];
                  answer.prohibitPublicIpOnVnic == false && answer.prohibitInternetIngress == false ? "public" : "private" }}
