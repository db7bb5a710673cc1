description: Reads the Services that routes name, and their endpoints.
imports: [./pools.yaml]
inputs:
  routes: {description: The HTTPRoutes of this class.}
steps:
  - let:
      refs:
        - $for: [route in routes, rule in route.spec.rules, ref in rule.backendRefs]
          key: ${{ keyOfRef(ref, route.metadata.namespace) }}
          namespace: ${{ ref.namespace ?? route.metadata.namespace }}
          port: ${{ ref.port ?? 0 }}
      refsTo: ${{ groupBy(refs, .key) }}

  - id: policyVersion
    uses: find-version
    with: {group: gateway.networking.k8s.io, kind: BackendTLSPolicy, versions: [v1, v1alpha3], optional: true}

  - id: policies
    if: ${{ steps.policyVersion != nil }}
    uses: list-objects
    with: {apiVersion: "${{ steps.policyVersion }}", kind: BackendTLSPolicy, allNamespaces: true}

  # Reading only these namespaces keeps the rest of the cluster from starting runs.
  - id: namespaces
    for: namespace in refs | groupBy(.namespace) | keys()
    steps:
      - id: services
        uses: list-objects
        with: {apiVersion: v1, kind: Service, namespace: "${{ namespace }}"}
      - id: slices
        uses: list-objects
        with: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, namespace: "${{ namespace }}", selector: kubernetes.io/service-name}

  - let:
      services: ${{ steps.namespaces | map(.services) | flatten() | filter(keyOf(#) in refsTo) }}
      slicesOf: |-
        ${{ steps.namespaces | map(.slices) | flatten() | filter(.addressType != "FQDN")
            | groupBy(.metadata.namespace + "/" + .metadata.labels["kubernetes.io/service-name"]) }}

  - id: nodes
    if: ${{ any(services, .spec.type == "NodePort") }}
    uses: list-objects
    with:
      apiVersion: v1
      kind: Node
      where: ${{ none(object.spec.taints, .key == "node.kubernetes.io/unreachable") }}

  - let:
      nodeAddresses: ${{ map(steps.nodes, parseIP(find(.status.addresses, .type == "InternalIP").address) ?? omit) }}
      secured: ${{ securedBy(steps.policies) }}
      ports:
        - $for:
            - service in services
            - number in refsTo[keyOf(service)] | map(.port) | uniq()
          $value: ${{ planPort(service, number, slicesOf[keyOf(service)], nodeAddresses, secured) }}
outputs:
  # By "NAMESPACE/NAME:PORT".
  backends: ${{ ports | map([.key, .backend]) | fromPairs() }}
  # The AS3 Pools, by name.
  pools: ${{ ports | map([.backend.pool, .pool]) | fromPairs() }}
