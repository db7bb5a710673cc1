description: Which Gateway gets a port, and whether it is served.
imports: [../keys.yaml, ../supported.yaml]
functions:
  # What is wrong with the Gateway apart from its listeners, or nil.
  refusalOf(gateway):
    $let:
      otherType: ${{ find(gateway.spec.addresses, .type != "IPAddress") }}
      malformed: ${{ find(gateway.spec.addresses, !isEmpty(.value) && parseIP(.value) == nil) }}
      unlisted: ${{ unlistedFields(gateway.spec, gatewayFields()) }}
      refusals:
        - $if: ${{ otherType != nil }}
          reason: UnsupportedAddress
          message: Only addresses of type IPAddress are supported.
        - $if: ${{ malformed != nil }}
          reason: UnsupportedAddress
          message: ${{ toJSON(malformed.value) }} is not an IP address, or has leading zeros.
        - $if: ${{ !isEmpty(unlisted) }}
          reason: '${{ gateway.spec.infrastructure.parametersRef == nil ? "Invalid" : "InvalidParameters" }}'
          message: ${{ notSupported(unlisted) }}
    $value: ${{ first(refusals) }}

  # The key of the oldest Gateway that asks for each "ADDRESS PORT". The oldest is merged last, and so wins.
  socketHolders(gateways, addresses):
    $merge:
      - $for:
          - gateway in gateways | filter(refusalOf(#) == nil) | sortBy(.metadata.creationTimestamp) | reverse()
          - address in addresses[keyOf(gateway)].usable
          - listener in gateway.spec.listeners
        $if: ${{ listener.protocol in ["HTTP", "HTTPS"] }}
        ${{ address }} ${{ listener.port }}: ${{ keyOf(gateway) }}

  # The key of an older Gateway that holds this port on one of the Gateway's addresses, or nil.
  rivalFor(gateway, port, addresses, holders): |-
    ${{ addresses[keyOf(gateway)].usable | map(holders[# + " " + string(port)]) | find(# not in [nil, keyOf(gateway)]) }}

  # The `listeners` are the outputs of listener.yaml.
  planGateway(gateway, addresses, listeners):
    $let:
      invalid: ${{ listeners | filter(!.usable || .fault != nil) | map(.name) }}
      caveat:
        $if: ${{ !isEmpty(invalid) }}
        reason: ListenersNotValid
        message: 'These listeners are not valid: ${{ join(invalid, ", ") }}.'
      refusal: '${{ refusalOf(gateway) ?? (any(listeners, .usable) ? nil : caveat) }}'
    key: ${{ keyOf(gateway) }}
    name: ${{ gateway.metadata.namespace }}.${{ gateway.metadata.name }}
    addresses: ${{ addresses }}
    listeners: ${{ listeners }}
    refusal: ${{ refusal }}
    caveat: ${{ caveat }}
    served: ${{ refusal == nil && !isEmpty(addresses.usable) }}
