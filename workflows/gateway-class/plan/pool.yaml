# The Pool for port `number` of a `service`, from its `slices`, or for a NodePort from the addresses of the `nodes`.
- let:
    key: ${{ service.metadata.namespace }}/${{ service.metadata.name }}
    port: ${{ find(service.spec.ports, .port == number && .protocol == "TCP") }}
    # Pairs of address and port. An endpoint that does not say is ready.
    endpoints: >-
      ${{ reduce(slices, let target = find(.ports, (.name ?? "") == (port.name ?? "")).port;
      target == nil ? #acc : concat(#acc, .endpoints | filter(.conditions.ready != false) | map([.addresses[0], target])), []) }}
    members: '${{ service.spec.type == "NodePort" ? map(nodes, [#, port.nodePort]) : endpoints }}'
    faults:
      - $if: ${{ service.spec.type == "ExternalName" }}
        reason: InvalidKind
        message: Service ${{ key }} is of type ExternalName, which is not supported.
      - $if: ${{ port == nil }}
        reason: BackendNotFound
        message: Service ${{ key }} has no TCP port ${{ number }}.

- id: out
  let:
    key: ${{ key }}:${{ number }}
    backend:
      pool: ${{ shorten("svc." + service.metadata.namespace + "." + service.metadata.name + "." + string(number), 100, ".") }}
      ready: ${{ len(endpoints) > 0 && len(members) > 0 }}
      fault: ${{ faults[0] }}
    pool:
      class: Pool
      monitors: [tcp]
      members:
        - $for: member in members | uniq() | sort()
          serverAddresses: ["${{ member[0] }}"]
          servicePort: ${{ member[1] }}
          shareNodes: true
