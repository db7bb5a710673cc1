description: Gives the Gateways of this class their addresses, from the pool where they ask for none.
imports: [./claims.yaml]
inputs:
  gateways: {description: The Gateways of this class.}
  peers: {description: "Those of all this controller's classes, which share the pool."}
  allGateways: {description: Every Gateway.}
  otherClasses: {description: This controller's other classes.}
steps:
  - id: addressPool
    reason: InvalidSettings
    let:
      pool: ${{ params.addressPool | map(string(#)) | filter(!isEmpty(addressesIn(#, 1))) }}

  - let:
      holders: ${{ holdersAmong(peers, pool) }}
      tenants:
        $merge:
          - $for: [class in otherClasses, address in notedOn(class)]
            ${{ address }}: ${{ class.metadata.name }}
      refused: ${{ otherClasses | filter(condition(#, "Accepted").status == "False") | map(.metadata.name) }}
      kept:
        $merge:
          - $for: gateway in peers
            ${{ keyOf(gateway) }}: ${{ filter(assignedTo(gateway, pool), holders[#].key == keyOf(gateway)) }}
      # Each class deals to all the peers in the same order, so two that run at once do not pick one address.
      wanting:
        - $for:
            - gateway in peers | filter(.spec.gatewayClassName not in refused) | sortBy(.metadata.creationTimestamp)
            - blank in 1..(blanksOf(gateway) - len(kept[keyOf(gateway)]))
          $value: ${{ keyOf(gateway) }}
      taken: ${{ [keys(holders), keys(tenants), map(allGateways, [askedFor(#), shownBy(#)])] | flatten() | groupBy(#) }}
      free: |-
        ${{ isEmpty(wanting) ? [] : pool | map(addressesIn(#, len(taken) + len(wanting))) | flatten() | uniq()
            | filter(# not in taken && isUnicast(#)) }}
      dealt: '${{ wanting | take(len(free)) | map(({key: #, address: free[#index]})) | groupBy(.key) }}'
      assignments:
        $merge:
          - $for: gateway in gateways
            ${{ keyOf(gateway) }}: ${{ concat(kept[keyOf(gateway)], map(dealt[keyOf(gateway)], .address)) }}

  # An address is noted before it is deployed. If one Gateway refuses the note, the others go on.
  - for: gateway in gateways
    if: ${{ join(assignments[keyOf(gateway)], ",") != (gateway.metadata.annotations["flowd.dev/addresses"] ?? "") }}
    uses: patch-object
    onError: continue
    with:
      apiVersion: gateway.networking.k8s.io/v1
      kind: Gateway
      namespace: ${{ gateway.metadata.namespace }}
      # With where, a Gateway that has just been deleted is not waited for.
      name: ${{ gateway.metadata.name }}
      where: ${{ object.metadata.uid == gateway.metadata.uid }}
      mergePatch:
        metadata:
          annotations:
            flowd.dev/addresses: '${{ isEmpty(assignments[keyOf(gateway)]) ? null : join(assignments[keyOf(gateway)], ",") }}'
outputs:
  # By the Gateway's key.
  addresses:
    $merge:
      - $for: gateway in gateways
        ${{ keyOf(gateway) }}:
          $let:
            assigned: ${{ assignments[keyOf(gateway)] }}
            # Those in use keep their places, as a virtual server is named by its address's.
            wanted: '${{ let own = concat(askedFor(gateway), assigned); concat(filter(shownBy(gateway), # in own), own) | uniq() }}'
            obstacles: '${{ map(wanted, obstacleTo(#, gateway, holders[#], tenants[#])) }}'
            lacks:
              - {$for: obstacle in obstacles, $value: "${{ obstacle ?? omit }}"}
              - $if: ${{ len(assigned) < blanksOf(gateway) }}
                reason: AddressNotAssigned
                message: The param addressPool has no free address. Add one there, or give one in spec.addresses.
          usable: ${{ filter(wanted, obstacles[#index] == nil) }}
          assigned: ${{ assigned }}
          # Why it does not have all that it asks for, or nil.
          lack: ${{ first(lacks) }}
