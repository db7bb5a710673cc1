description: Reads the token of the ServiceAccount that stands in for the provider's workload identity.
steps:
  - let:
      ref: ${{ split(params.workloadSecret, "/") }}

  - if: ${{ isEmpty(params.workloadURL) || len(ref) != 2 || "" in ref }}
    uses: fail
    with:
      reason: MissingInput
      message: >-
        To ask OCI about an existing VCN for an identity of type Workload, flowd needs the params workloadURL and
        workloadSecret, the second as NAMESPACE/NAME

  - id: secret
    uses: get-object
    with: {apiVersion: v1, kind: Secret, namespace: "${{ ref[0] }}", name: "${{ last(ref) }}", optional: true}

  - if: ${{ isEmpty(steps.secret.data.token) }}
    uses: fail
    with:
      reason: MissingInput
      message: Secret ${{ params.workloadSecret }}, which the param workloadSecret names, does not exist or has no key token
outputs:
  token: ${{ fromBase64(steps.secret.data.token) }}
  ca: ${{ fromBase64(steps.secret.data["ca.crt"] ?? "") }}
