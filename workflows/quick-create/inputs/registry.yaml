description: Finds where images come from, and reads the login for that if there is one.
steps:
  - let:
      ref: ${{ self.spec.privateRegistry.credentialSecret }}

  - id: secret
    if: ${{ ref != nil }}
    uses: get-object
    with: {apiVersion: v1, kind: Secret, namespace: "${{ ref.namespace }}", name: "${{ ref.name }}", optional: true}

  - if: ${{ ref != nil && steps.secret.data[".dockerconfigjson"] == nil }}
    uses: fail
    with:
      reason: MissingInput
      message: >-
        Secret ${{ ref.namespace }}/${{ ref.name }}, which spec.privateRegistry.credentialSecret names,
        ${{ steps.secret == nil ? "does not exist" : "has no key .dockerconfigjson" }}
outputs:
  isPrivate: ${{ self.spec.privateRegistry != nil }}
  url: ${{ self.spec.privateRegistry.url ?? "container-registry.oracle.com" }}
  images: ${{ url }}/olcne
  # Nil if there is no login.
  loginBase64: ${{ steps.secret.data[".dockerconfigjson"] }}
