# Judges one `gateway`. It is `served` if it is accepted and has an address.
- let:
    key: ${{ gateway.metadata.namespace }}/${{ gateway.metadata.name }}
    addresses: ${{ gateway.spec.addresses | filter(.type == "IPAddress") | map(lower(.value)) | uniq() }}

- id: listeners
  for: listener in gateway.spec.listeners
  uses: ./listener.yaml
  with:
    gateway: ${{ gateway }}
    listener: ${{ listener }}
    rival: '${{ addresses | map(holders[# + " " + string(listener.port)]) | find(# not in [nil, key]) }}'
    granted: ${{ granted }}

- let:
    refusals:
      - $if: ${{ any(gateway.spec.addresses, .type != "IPAddress") }}
        reason: UnsupportedAddress
        message: Only addresses of type IPAddress are supported.
      - $if: ${{ none(steps.listeners, .out.usable) }}
        reason: ListenersNotValid
        message: No listener is usable.

- id: out
  let:
    key: ${{ key }}
    name: ${{ gateway.metadata.namespace }}.${{ gateway.metadata.name }}
    addresses: ${{ addresses }}
    listeners: ${{ map(steps.listeners, .out) }}
    refusal: ${{ refusals[0] }}
    served: ${{ refusal == nil && len(addresses) > 0 }}
