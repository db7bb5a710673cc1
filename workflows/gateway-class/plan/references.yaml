description: Whether a Gateway or a route may use an object in another namespace.
imports: [../keys.yaml]
functions:
  # What ReferenceGrants let one kind use of another, as a set of "FROM_NAMESPACE NAMESPACE/NAME". An empty name is any.
  grantedBy(grants, fromKind, toKind):
    $merge:
      - $for: [grant in grants, from in grant.spec.from, to in grant.spec.to]
        $if: ${{ from.group == "gateway.networking.k8s.io" && from.kind == fromKind && to.group == "" && to.kind == toKind }}
        ${{ from.namespace }} ${{ grant.metadata.namespace }}/${{ to.name ?? "" }}: true

  # Follows a reference that is written in the namespace `from`, and should name a core object of this kind.
  follow(ref, from, kind, granted):
    $let:
      namespace: ${{ ref.namespace ?? from }}
      key: ${{ namespace }}/${{ ref.name }}
    namespace: ${{ namespace }}
    key: ${{ key }}
    rightKind: ${{ ref.group == "" && ref.kind == kind }}
    permitted: ${{ namespace == from || from + " " + key in granted || from + " " + namespace + "/" in granted }}
