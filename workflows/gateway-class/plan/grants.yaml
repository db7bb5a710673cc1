# What ReferenceGrants let the kind `from` use of the kind `to`.
# Gives `granted`, a set of "FROM_NAMESPACE NAMESPACE/NAME", where the name is empty for all.
- id: grants
  uses: list-objects
  with: {apiVersion: gateway.networking.k8s.io/v1beta1, kind: ReferenceGrant, allNamespaces: true}

- id: out
  let:
    granted:
      $merge:
        - $for: grant in steps.grants
          $merge:
            - $for: source in grant.spec.from
              $if: ${{ source.group == "gateway.networking.k8s.io" && source.kind == from }}
              $merge:
                - $for: target in grant.spec.to
                  $if: ${{ target.group == "" && target.kind == to }}
                  ${{ source.namespace }} ${{ grant.metadata.namespace }}/${{ target.name ?? "" }}: true
