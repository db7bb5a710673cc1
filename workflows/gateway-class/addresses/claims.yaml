description: Which Gateway has a right to an address.
imports: [../keys.yaml]
functions:
  askedFor(gateway): ${{ gateway.spec.addresses | filter(.type == "IPAddress") | map(parseIP(.value) ?? omit) | uniq() }}

  shownBy(gateway): ${{ map(gateway.status.addresses, parseIP(.value) ?? omit) }}

  # The annotation of a Gateway or a class.
  notedOn(object): ${{ split(object.metadata.annotations["flowd.dev/addresses"] ?? "", ",") | map(parseIP(#) ?? omit) }}

  # How many addresses it leaves to the pool.
  blanksOf(gateway): '${{ isEmpty(gateway.spec.addresses) ? 1 : count(gateway.spec.addresses, .type == "IPAddress" && isEmpty(.value)) }}'

  # A virtual server at 0.0.0.0 would take all the traffic of its port. No client can reach one at the others.
  isUnicast(address): |-
    ${{ none(["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255", "::/127", "fe80::/10", "ff00::/8"],
             inNetwork(address, #)) }}

  # An assignment is in the status, in an annotation and in the pool. Any two will do, so it outlasts a restore, a replaced
  # object or a smaller pool, and whoever writes the annotation gains nothing outside the pool.
  assignedTo(gateway, pool):
    $let:
      shown: ${{ shownBy(gateway) }}
      noted: ${{ notedOn(gateway) }}
      lasting:
        - $for: address in concat(shown, noted) | uniq()
          $if: '${{ address in shown && address in noted || any(pool, inNetwork(address, #)) }}'
          $value: ${{ address }}
    $value: ${{ lasting | filter(# not in askedFor(gateway) && isUnicast(#)) | take(blanksOf(gateway)) }}

  # The claim that wins each address. One that is in use comes first, and then the oldest Gateway's.
  holdersAmong(gateways, pool):
    $let:
      claims:
        - $for:
            - gateway in gateways
            - address in concat(askedFor(gateway), assignedTo(gateway, pool))
          address: ${{ address }}
          key: ${{ keyOf(gateway) }}
          class: ${{ gateway.spec.gatewayClassName }}
          assigned: ${{ address not in askedFor(gateway) }}
          inUse: ${{ address in shownBy(gateway) }}
          created: ${{ gateway.metadata.creationTimestamp }}
    $merge:
      - $for: address, rivals in groupBy(claims, .address)
        ${{ address }}: ${{ first(sortBy(rivals, [!.inUse, .inUse && .assigned, .created])) }}

  # Why the Gateway cannot be served at the address, or nil. Gateways that ask for one may share it, within a class.
  # The `tenant` is another class that may still have it on a device, or nil.
  obstacleTo(address, gateway, holder, tenant):
    $let:
      obstacles:
        - $if: ${{ !isUnicast(address) }}
          reason: AddressNotUsable
          message: ${{ address }} is not a unicast address.
        - $if: ${{ holder.assigned && holder.key != keyOf(gateway) }}
          reason: AddressNotUsable
          message: ${{ address }} is assigned to Gateway ${{ holder.key }}.
        - $if: ${{ holder != nil && holder.class != gateway.spec.gatewayClassName }}
          reason: AddressNotUsable
          message: ${{ address }} belongs to Gateway ${{ holder.key }}, of another class.
        - $if: ${{ tenant != nil }}
          reason: Pending
          message: The class ${{ tenant }} has yet to take ${{ address }} off its devices.
    $value: ${{ first(obstacles) }}
