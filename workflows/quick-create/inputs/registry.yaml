# Gives `settings`: where images come from, and the login for that if there is one.
- let:
    ref: ${{ self.spec.privateRegistry.credentialSecret }}
    url: ${{ self.spec.privateRegistry.url ?? "container-registry.oracle.com" }}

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

- id: settings
  uses: render-template
  with:
    template:
      isPrivate: ${{ self.spec.privateRegistry != nil }}
      url: ${{ url }}
      images: ${{ url }}/olcne
      loginBase64: ${{ steps.secret.data[".dockerconfigjson"] ?? omit }}
