description: Asks OCI about the subnets of a VCN that exists.
inputs:
  principal: {description: "Who signs the requests, from identity.yaml."}
  region: {description: The cluster's region.}
steps:
  - let:
      ids: ${{ uniq(map(self.spec.oci.network.subnets, .id)) }}
      # Put together from parts, since all that replace() makes of a Secret's region would be masked in messages.
      around: ${{ split(trimSuffix(params.ociURL, "/"), "{region}", 2) }}

  - if: ${{ len(around) > 1 && region == "" }}
    uses: fail
    with: {reason: InvalidSpec, message: "spec.oci.region is required for an existing VCN, unless the identity's Secret has a region"}

  # The region becomes part of the host's name, and must not lead a signed request elsewhere.
  - if: ${{ len(around) > 1 && !(region matches "^[A-Za-z0-9-]+$") }}
    uses: fail
    with:
      reason: InvalidSpec
      message: spec.oci.region, or without it the region in the identity's Secret, must be the name of a region

  - let:
      baseURL: '${{ len(around) == 1 ? around[0] : around[0] + region + around[1] }}'

  - id: account
    if: ${{ principal.isWorkload }}
    uses: ./workload.yaml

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
          instancePrincipal: ${{ !principal.isUser && !principal.isWorkload }}
          metadataURL: ${{ params.metadataURL }}
          federationURL: ${{ params.federationURL }}
          workload:
            $if: ${{ principal.isWorkload }}
            url: ${{ params.workloadURL }}
            token: ${{ steps.account.token }}
            ca: ${{ steps.account.ca }}

  - let:
      answers: ${{ fromPairs(map(ids, [#, steps.subnets[#index].json])) }}

  - for: id in ids
    if: ${{ type(answers[id]) != "map" || answers[id].cidrBlock == nil }}
    uses: fail
    with: {reason: SubnetLookupFailed, message: "OCI's answer for subnet ${{ id }} has no cidrBlock", retry: true}
outputs:
  # OCI's answers, by the subnet's id.
  subnets: ${{ answers }}
