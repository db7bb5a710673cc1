# Gives `principal`: the credentials of the subject's identity, if the subject's namespace may use them.
- let:
    ref: ${{ self.spec.identityRef }}
    title: OCIClusterIdentity ${{ ref.namespace }}/${{ ref.name }}

- id: identity
  uses: get-object
  with:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
    kind: OCIClusterIdentity
    namespace: ${{ ref.namespace }}
    name: ${{ ref.name }}
    optional: true

# A wait would make no event, and the subject's status has no room for a cause.
- if: ${{ steps.identity == nil }}
  uses: fail
  with: {reason: MissingInput, message: "${{ title }} does not exist"}

- let:
    allowed: ${{ steps.identity.spec.allowedNamespaces }}
    forEverybody: ${{ allowed != nil && allowed.list == nil && allowed.selector == nil }}
    hasTerms: ${{ len(allowed.selector.matchLabels) + len(allowed.selector.matchExpressions) > 0 }}
    secretRef: ${{ steps.identity.spec.principalSecret }}
    secretNamespace: ${{ secretRef.namespace ?? ref.namespace }}

- if: ${{ !forEverybody && self.metadata.namespace not in allowed.list }}
  steps:
    - id: namespace
      uses: get-object
      with: {apiVersion: v1, kind: Namespace, name: "${{ self.metadata.namespace }}"}
    - id: selector
      onError: continue
      let:
        selected: ${{ hasTerms && selects(allowed.selector, steps.namespace.metadata.labels) }}
    - if: ${{ !selected }}
      uses: fail
      with:
        reason: IdentityNotAllowed
        message: >-
          spec.allowedNamespaces of ${{ title }} does not allow namespace
          ${{ self.metadata.namespace + (errors.selector != nil ? ", as its selector is invalid" : "") }}

- if: ${{ (secretRef.name ?? "") == "" }}
  uses: fail
  with: {reason: MissingInput, message: "${{ title }} has no spec.principalSecret.name"}

- id: secret
  uses: get-object
  with: {apiVersion: v1, kind: Secret, namespace: "${{ secretNamespace }}", name: "${{ secretRef.name }}", optional: true}

- if: ${{ steps.secret == nil }}
  uses: fail
  with:
    reason: MissingInput
    message: Secret ${{ secretNamespace }}/${{ secretRef.name }}, which ${{ title }} names, does not exist

- let:
    data: ${{ steps.secret.data }}

- id: principal
  uses: render-template
  with:
    template:
      # A value that was read from a file often ends in a line break.
      tenancy: ${{ trim(fromBase64(data.tenancy ?? "")) }}
      user: ${{ trim(fromBase64(data.user ?? "")) }}
      fingerprint: ${{ trim(fromBase64(data.fingerprint ?? "")) }}
      region: ${{ trim(fromBase64(data.region ?? "")) }}
      key: ${{ fromBase64(data.key ?? "") }}
      passphrase: ${{ fromBase64(data.passphrase ?? "") }}
      isInstance: ${{ fromBase64(data.useInstancePrincipal ?? "") == "true" }}
