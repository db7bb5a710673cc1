description: The AS3 Pool for a port of a Service.
imports: [../keys.yaml, ../supported.yaml]
functions:
  # The ports that BackendTLSPolicies are for, as a set of "NAMESPACE/SERVICE:PORT_NAME". An empty name is any.
  securedBy(policies):
    $merge:
      - $for: [policy in policies, ref in policy.spec.targetRefs]
        $if: ${{ ref.group == "" && ref.kind == "Service" }}
        ${{ policy.metadata.namespace }}/${{ ref.name }}:${{ ref.sectionName ?? "" }}: true

  planPort(service, number, slices, nodeAddresses, secured):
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
        - $if: ${{ lower(port.appProtocol ?? "http") not in appProtocols() }}
          reason: UnsupportedProtocol
          message: Port ${{ number }} of Service ${{ key }} speaks ${{ port.appProtocol }}, and is sent only HTTP/1.1 in the clear.
        - $if: ${{ key + ":" in secured || key + ":" + (port.name ?? "") in secured }}
          reason: UnsupportedProtocol
          message: A BackendTLSPolicy asks for TLS to port ${{ number }} of Service ${{ key }}, which is not supported.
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

  # Pairs of address and port. An endpoint that does not say is ready. An address that a device would refuse is left out.
  readyEndpoints(slices, portName):
    - $for: [slice in slices, endpoint in slice.endpoints]
      $let:
        target: ${{ find(slice.ports, (.name ?? "") == (portName ?? "")).port }}
        address: ${{ parseIP(endpoint.addresses[0]) }}
      $if: ${{ target != nil && address != nil && endpoint.conditions.ready != false }}
      $value: ["${{ address }}", "${{ target }}"]
