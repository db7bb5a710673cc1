description: The AS3 Pool for a port of a Service.
imports: [../keys.yaml]
functions:
  planPort(service, number, slices, nodeAddresses):
    $let:
      key: ${{ keyOf(service) }}
      port: ${{ find(service.spec.ports, .port == number && .protocol == "TCP") }}
      endpoints: ${{ readyEndpoints(slices, port.name) }}
      members: '${{ service.spec.type == "NodePort" ? map(nodeAddresses, [#, port.nodePort]) : endpoints }}'
      faults:
        - $if: ${{ service.spec.type == "ExternalName" }}
          reason: InvalidKind
          message: Service ${{ key }} is of type ExternalName, which is not supported.
        - $if: ${{ port == nil }}
          reason: BackendNotFound
          message: Service ${{ key }} has no TCP port ${{ number }}.
    key: ${{ key }}:${{ number }}
    backend:
      pool: ${{ shorten("svc." + service.metadata.namespace + "." + service.metadata.name + "." + string(number), 100, ".") }}
      ready: ${{ !isEmpty(endpoints) && !isEmpty(members) }}
      fault: ${{ first(faults) }}
    pool:
      class: Pool
      monitors: [tcp]
      members:
        - $for: member in members | uniq() | sort()
          serverAddresses: ["${{ member[0] }}"]
          servicePort: ${{ member[1] }}
          shareNodes: true

  # Pairs of address and port. An endpoint that does not say is ready.
  readyEndpoints(slices, portName):
    - $for: [slice in slices, endpoint in slice.endpoints]
      $let:
        target: ${{ find(slice.ports, (.name ?? "") == (portName ?? "")).port }}
      $if: ${{ target != nil && endpoint.conditions.ready != false }}
      $value: ["${{ endpoint.addresses[0] }}", "${{ target }}"]
