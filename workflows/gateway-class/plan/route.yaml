# Judges one `route`. Gives the conditions for its `parents` in this class, and the `places` where it is served.
- let:
    key: ${{ route.metadata.namespace }}/${{ route.metadata.name }}

- id: rules
  for: index, rule in route.spec.rules
  uses: ./rule.yaml
  with:
    route: ${{ route }}
    index: ${{ index }}
    rule: ${{ rule }}
    granted: ${{ granted }}
    backends: ${{ backends }}

- id: parents
  for: ref in route.spec.parentRefs
  if: >-
    ${{ ref.group == "gateway.networking.k8s.io" && ref.kind == "Gateway"
    && (ref.namespace ?? route.metadata.namespace) + "/" + ref.name in gateways }}
  uses: ./attachment.yaml
  with:
    route: ${{ route }}
    ref: ${{ ref }}
    gateway: ${{ gateways[(ref.namespace ?? route.metadata.namespace) + "/" + ref.name] }}
    labels: ${{ labels }}

- let:
    unsupported: ${{ find(steps.rules, .out.unsupported != nil).out.unsupported }}
    fault: ${{ find(steps.rules, .out.fault != nil).out.fault }}
    candidates: ${{ steps.rules | map(.out.candidates) | flatten() }}

- id: out
  let:
    key: ${{ key }}
    parents:
      - $for: parent in steps.parents
        ref: ${{ parent.out.ref }}
        conditions:
          - type: Accepted
            status: ${{ (parent.out.refusal ?? unsupported) == nil }}
            $merge: ${{ parent.out.refusal ?? unsupported }}
          - type: ResolvedRefs
            status: ${{ fault == nil }}
            $merge: ${{ fault }}
    places:
      - $for: place in steps.parents | map(.out.places) | flatten() | uniq()
        $if: ${{ unsupported == nil }}
        listener: ${{ place.listener }}
        hostname: ${{ place.hostname }}
        route: ${{ key }}
        candidates: ${{ candidates }}
