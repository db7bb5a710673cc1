# Writes the status of a `gateway`, from its `plan`, the routes `attached` to each listener and the devices' `troubles`.
- let:
    refusal: ${{ find(troubles, .reason in ["Refused", "ForeignTenant"]) }}
    before: ${{ condition(gateway, "Programmed") }}
    holdUps:
      - $if: ${{ len(gateway.spec.addresses) == 0 }}
        reason: AddressNotAssigned
        message: Nothing allocates addresses, so spec.addresses must give one.
      - $if: ${{ plan.refusal != nil }}
        reason: Invalid
        message: ${{ plan.refusal.message }}
      - $if: ${{ refusal != nil }}
        reason: Invalid
        message: ${{ refusal.message }}
      # A refusal stands while a device works on the next try.
      - $if: ${{ any(troubles, .reason == "Deploying") && before.reason == "Invalid" && before.observedGeneration == gateway.metadata.generation }}
        reason: Invalid
        message: ${{ before.message }}
      - $if: ${{ len(troubles) > 0 }}
        reason: Pending
        message: '${{ reduce(map(troubles, .message), #acc + "; " + #) }}'
    holdUp: ${{ holdUps[0] }}

- id: listeners
  for: listener in plan.listeners
  uses: ./listener.yaml
  with:
    gateway: ${{ gateway }}
    listener: ${{ listener }}
    attached: ${{ attached[listener.id] ?? 0 }}
    holdUp: ${{ holdUp }}

- uses: set-status
  with:
    apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    namespace: ${{ gateway.metadata.namespace }}
    # With where, a Gateway that has just been deleted is not waited for.
    name: ${{ gateway.metadata.name }}
    where: ${{ object.metadata.uid == gateway.metadata.uid }}
    conditions:
      - {type: Accepted, status: "${{ plan.refusal == nil }}", $merge: "${{ plan.refusal }}"}
      - {type: Programmed, status: "${{ holdUp == nil }}", $merge: "${{ holdUp }}"}
    fields:
      addresses: '${{ plan.served ? map(plan.addresses, ({type: "IPAddress", value: #})) : null }}'
      listeners: ${{ map(steps.listeners, .out.status) }}
