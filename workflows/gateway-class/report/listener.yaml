# The entry of one `listener` in its `gateway`'s status. `holdUp` says why the Gateway is not programmed, or is nil.
- let:
    problem: ${{ listener.refusal ?? listener.fault }}
    stored: ${{ find(gateway.status.listeners, .name == listener.name).conditions | filter(.type != "Conflicted" || listener.conflicted) }}
    wanted:
      - {type: Accepted, status: "${{ listener.refusal == nil }}", $merge: "${{ listener.refusal }}"}
      - {type: ResolvedRefs, status: "${{ listener.fault == nil }}", $merge: "${{ listener.fault }}"}
      - type: Programmed
        status: ${{ problem == nil && holdUp == nil }}
        $merge:
          - $if: ${{ holdUp != nil }}
            reason: '${{ holdUp.reason == "Pending" ? "Pending" : "Invalid" }}'
            message: The Gateway is not programmed.
          - $if: ${{ problem != nil }}
            reason: Invalid
            message: ${{ problem.message }}
      - $if: ${{ listener.conflicted }}
        type: Conflicted
        status: true
        reason: ProtocolConflict
        message: ${{ listener.refusal.message }}

- id: out
  let:
    status:
      name: ${{ listener.name }}
      attachedRoutes: ${{ attached }}
      supportedKinds:
        - {$if: "${{ listener.takesRoutes }}", group: gateway.networking.k8s.io, kind: HTTPRoute}
      conditions: ${{ withConditions(stored, wanted, gateway.metadata.generation) }}
