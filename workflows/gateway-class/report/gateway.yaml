description: Writes the status of a Gateway.
inputs:
  gateway: {description: The Gateway.}
  plan: {description: What planGateway gave for it.}
  attached: {description: "How many routes each listener has, by its id."}
  troubles: {description: What keeps the devices from being done.}
functions:
  # Conflicted and OverlappingTLSConfig are shown only while they hold.
  storedConditions(gateway, listener): |-
    ${{ find(gateway.status.listeners, .name == listener.name).conditions
        | filter((.type != "Conflicted" || listener.conflicted) && (.type != "OverlappingTLSConfig" || listener.overlap != nil)) }}

  # The `holdUp` says why the Gateway is not programmed, or is nil.
  wantedConditions(listener, holdUp):
    - {type: Accepted, status: "${{ listener.refusal == nil }}", $merge: "${{ listener.refusal }}"}
    - {type: ResolvedRefs, status: "${{ listener.fault == nil }}", $merge: "${{ listener.fault }}"}
    - type: Programmed
      status: ${{ listener.usable && holdUp == nil }}
      $merge:
        - $if: ${{ holdUp != nil }}
          reason: '${{ holdUp.reason == "Pending" ? "Pending" : "Invalid" }}'
          message: The Gateway is not programmed.
        - $if: ${{ !listener.usable }}
          reason: Invalid
          message: ${{ listener.refusal.message ?? listener.fault.message }}
    - $if: ${{ listener.conflicted }}
      type: Conflicted
      status: true
      reason: ProtocolConflict
      message: ${{ listener.refusal.message }}
    - $if: ${{ listener.overlap != nil }}
      type: OverlappingTLSConfig
      status: true
      reason: OverlappingHostnames
      message: Its hostname overlaps that of listener ${{ listener.overlap }}.
steps:
  - let:
      refusal: ${{ find(troubles, .reason in ["Refused", "ForeignTenant"]) }}
      before: ${{ condition(gateway, "Programmed") }}
      holdUps:
        - $if: ${{ plan.refusal != nil }}
          reason: Invalid
          message: ${{ plan.refusal.message }}
        - ${{ plan.addresses.lack ?? omit }}
        - $if: ${{ refusal != nil }}
          reason: Invalid
          message: ${{ refusal.message }}
        # A refusal stands while a device works on the next try.
        - $if: ${{ any(troubles, .reason == "Deploying") && before.reason == "Invalid" && before.observedGeneration == gateway.metadata.generation }}
          reason: Invalid
          message: ${{ before.message }}
        - $if: ${{ !isEmpty(troubles) }}
          reason: Pending
          message: '${{ reduce(map(troubles, .message), #acc + "; " + #) }}'
      holdUp: ${{ first(holdUps) }}
      # An assignment shows even while the Gateway is not served, so that it lasts.
      addresses: '${{ concat(plan.served ? plan.addresses.usable : [], plan.addresses.assigned) | uniq() }}'

  - uses: set-status
    with:
      apiVersion: gateway.networking.k8s.io/v1
      kind: Gateway
      namespace: ${{ gateway.metadata.namespace }}
      # With where, a Gateway that has just been deleted is not waited for.
      name: ${{ gateway.metadata.name }}
      where: ${{ object.metadata.uid == gateway.metadata.uid }}
      conditions:
        - {type: Accepted, status: "${{ plan.refusal == nil }}", $merge: "${{ plan.refusal ?? plan.caveat }}"}
        - {type: Programmed, status: "${{ holdUp == nil }}", $merge: "${{ holdUp }}"}
      fields:
        addresses: '${{ isEmpty(addresses) ? null : map(addresses, ({type: "IPAddress", value: #})) }}'
        listeners:
          - $for: listener in plan.listeners
            name: ${{ listener.name }}
            attachedRoutes: ${{ attached[listener.id] ?? 0 }}
            supportedKinds:
              - {$if: "${{ listener.takesRoutes }}", group: gateway.networking.k8s.io, kind: HTTPRoute}
            conditions: ${{ withConditions(storedConditions(gateway, listener), wantedConditions(listener, holdUp), gateway.metadata.generation) }}
