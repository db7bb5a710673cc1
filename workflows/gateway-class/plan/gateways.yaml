description: Which Gateway gets an address and port, and whether it is served.
imports: [../keys.yaml]
functions:
  addressesOf(gateway): ${{ gateway.spec.addresses | filter(.type == "IPAddress") | map(lower(.value)) | uniq() }}

  # The key of the oldest Gateway that asks for each "ADDRESS PORT". The oldest is merged last, and so wins.
  socketHolders(gateways):
    $merge:
      - $for:
          - gateway in gateways | sortBy(.metadata.creationTimestamp) | reverse()
          - address in addressesOf(gateway)
          - listener in gateway.spec.listeners
        $if: ${{ listener.protocol in ["HTTP", "HTTPS"] && all(gateway.spec.addresses, .type == "IPAddress") }}
        ${{ address }} ${{ listener.port }}: ${{ keyOf(gateway) }}

  # The key of an older Gateway that holds this port on one of the Gateway's addresses, or nil.
  rivalFor(gateway, port, holders): |-
    ${{ addressesOf(gateway) | map(holders[# + " " + string(port)]) | find(# not in [nil, keyOf(gateway)]) }}

  # The `listeners` are the outputs of listener.yaml.
  planGateway(gateway, listeners):
    $let:
      addresses: ${{ addressesOf(gateway) }}
      refusals:
        - $if: ${{ any(gateway.spec.addresses, .type != "IPAddress") }}
          reason: UnsupportedAddress
          message: Only addresses of type IPAddress are supported.
        - $if: ${{ none(listeners, .usable) }}
          reason: ListenersNotValid
          message: No listener is usable.
    key: ${{ keyOf(gateway) }}
    name: ${{ gateway.metadata.namespace }}.${{ gateway.metadata.name }}
    addresses: ${{ addresses }}
    listeners: ${{ listeners }}
    refusal: ${{ first(refusals) }}
    served: ${{ isEmpty(refusals) && !isEmpty(addresses) }}
