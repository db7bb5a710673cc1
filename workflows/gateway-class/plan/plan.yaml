description: Works out what to serve and what to report. It only reads.
imports: [../supported.yaml, ./references.yaml, ./gateways.yaml, ./routes.yaml]
inputs:
  gateways: {description: The Gateways of this class.}
  addresses: {description: "What each has, by its key."}
  allRoutes: {description: Every HTTPRoute.}
steps:
  - id: grants
    uses: list-objects
    with: {apiVersion: gateway.networking.k8s.io/v1beta1, kind: ReferenceGrant, allNamespaces: true}

  - let:
      secretGrants: ${{ grantedBy(steps.grants, "Gateway", "Secret") }}
      serviceGrants: ${{ grantedBy(steps.grants, "HTTPRoute", "Service") }}
      holders: ${{ socketHolders(gateways, addresses) }}

  - id: listeners
    for: [gateway in gateways, listener in gateway.spec.listeners]
    uses: ./listener.yaml
    with:
      gateway: ${{ gateway }}
      listener: ${{ listener }}
      rival: ${{ rivalFor(gateway, listener.port, addresses, holders) }}
      granted: ${{ secretGrants }}

  - let:
      listenersOf: ${{ groupBy(steps.listeners, .gatewayKey) }}
      gatewayPlans:
        $merge:
          - $for: gateway in gateways
            ${{ keyOf(gateway) }}: ${{ planGateway(gateway, addresses[keyOf(gateway)], listenersOf[keyOf(gateway)]) }}
      routes: |-
        ${{ filter(allRoutes, let namespace = .metadata.namespace; any(.spec.parentRefs, keyOfRef(#, namespace) in gatewayPlans)) }}

  - id: namespaces
    if: ${{ any(steps.listeners, .from == "Selector") }}
    uses: list-objects
    with: {apiVersion: v1, kind: Namespace}

  - id: services
    uses: ./services.yaml
    with:
      routes: ${{ routes }}

  - let:
      labels: ${{ steps.namespaces | map([.metadata.name, .metadata.labels]) | fromPairs() }}
      allowed: ${{ routeFields() }}
      routePlans:
        - $for: route in routes
          $value: ${{ planRoute(route, allowed, labels[route.metadata.namespace], gatewayPlans, steps.services.backends, serviceGrants) }}
      placed: ${{ routePlans | map(.places) | flatten() | groupBy(.listener) }}

  - id: as3
    uses: ./application.yaml
    with:
      gateways: ${{ values(gatewayPlans) | filter(.served) }}
      placed: ${{ placed }}
      pools: ${{ steps.services.pools }}
outputs:
  application: ${{ steps.as3.application }}
  gateways: ${{ gatewayPlans }}
  # Each route's entries for status.parents, by its key.
  parents: ${{ routePlans | map([.key, .parents]) | fromPairs() }}
  # How many routes each listener has, by its id.
  attached:
    $merge:
      - $for: id, places in placed
        ${{ id }}: ${{ len(places | filter(.accepted) | groupBy(.route)) }}
