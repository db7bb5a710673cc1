# Reads the Services that `routes` name. Gives `backends`, by "NAMESPACE/NAME:PORT", and the `pools` by name.
- let:
    refs:
      - $for: route in routes
        wanted:
          - $for: ref in route.spec.rules | map(.backendRefs ?? []) | flatten()
            namespace: ${{ ref.namespace ?? route.metadata.namespace }}
            name: ${{ ref.name }}
            port: ${{ ref.port ?? 0 }}
    wanted: ${{ refs | map(.wanted) | flatten() | groupBy(.namespace + "/" + .name) }}

# Reading only these namespaces keeps the rest of the cluster from starting runs.
- id: namespaces
  for: namespace in values(wanted) | groupBy(#[0].namespace) | keys()
  steps:
    - id: services
      uses: list-objects
      with: {apiVersion: v1, kind: Service, namespace: "${{ namespace }}"}
    - id: slices
      uses: list-objects
      with: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, namespace: "${{ namespace }}", selector: kubernetes.io/service-name}

- let:
    services: >-
      ${{ steps.namespaces | map(.services) | flatten()
      | filter(.metadata.namespace + "/" + .metadata.name in wanted) }}
    slices: >-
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
    nodes: ${{ map(steps.nodes, find(.status.addresses, .type == "InternalIP").address ?? omit) }}

- id: services
  for: service in services
  steps:
    - let:
        key: ${{ service.metadata.namespace }}/${{ service.metadata.name }}
    - id: ports
      for: number in wanted[key] | map(.port) | uniq()
      uses: ./pool.yaml
      with:
        service: ${{ service }}
        number: ${{ number }}
        slices: ${{ slices[key] }}
        nodes: ${{ nodes }}

- let:
    ports: ${{ steps.services | map(.ports) | flatten() }}

- id: out
  let:
    backends: ${{ ports | map([.out.key, .out.backend]) | fromPairs() }}
    pools: ${{ ports | map([.out.backend.pool, .out.pool]) | fromPairs() }}
