description: Reads the credentials of the subject's identity, if the subject's namespace may use them.
functions:
  text(secret, key): ${{ fromBase64(secret.data[key] ?? "") }}

  # A value that was read from a file often ends in a line break.
  line(secret, key): ${{ trim(text(secret, key)) }}
steps:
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
      kind: ${{ steps.identity.spec.type }}
      allowed: ${{ steps.identity.spec.allowedNamespaces }}
      forEverybody: ${{ allowed != nil && allowed.list == nil && allowed.selector == nil }}
      hasTerms: ${{ !isEmpty(allowed.selector.matchLabels) || !isEmpty(allowed.selector.matchExpressions) }}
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

  - if: ${{ kind not in ["UserPrincipal", "InstancePrincipal", "Workload"] }}
    uses: fail
    with: {reason: InvalidIdentity, message: "spec.type of ${{ title }} must be UserPrincipal, InstancePrincipal or Workload"}

  - if: ${{ kind == "UserPrincipal" && isEmpty(secretRef.name) }}
    uses: fail
    with: {reason: MissingInput, message: "${{ title }} has no spec.principalSecret.name"}

  - id: secret
    if: ${{ !isEmpty(secretRef.name) }}
    uses: get-object
    with: {apiVersion: v1, kind: Secret, namespace: "${{ secretNamespace }}", name: "${{ secretRef.name }}", optional: true}

  - if: ${{ kind == "UserPrincipal" && steps.secret == nil }}
    uses: fail
    with:
      reason: MissingInput
      message: Secret ${{ secretNamespace }}/${{ secretRef.name }}, which ${{ title }} names, does not exist

  # What the Secret says comes first, since it is also for the add-ons.
  - let:
      wantsInstance: ${{ text(steps.secret, "useInstancePrincipal") == "true" }}
      isUser: ${{ !wantsInstance && (kind == "UserPrincipal" || text(steps.secret, "key") != "") }}
outputs:
  region: ${{ line(steps.secret, "region") }}
  principal:
    tenancy: ${{ line(steps.secret, "tenancy") }}
    user: ${{ line(steps.secret, "user") }}
    fingerprint: ${{ line(steps.secret, "fingerprint") }}
    key: ${{ text(steps.secret, "key") }}
    passphrase: ${{ text(steps.secret, "passphrase") }}
    isUser: ${{ isUser }}
    isWorkload: ${{ !isUser && !wantsInstance && kind == "Workload" }}
