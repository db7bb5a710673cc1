# Works out, from `gateways` and all `routes`, what to serve and what to report. It only reads.
# A key is NAMESPACE/NAME. Lists are joined through maps by key, so that the work stays in step with their length.
- id: secretGrants
  uses: ./grants.yaml
  with: {from: Gateway, to: Secret}

- let:
    claims:
      - $for: gateway in sortBy(gateways, .metadata.creationTimestamp)
        $if: ${{ all(gateway.spec.addresses, .type == "IPAddress") }}
        sockets:
          - $for: address in gateway.spec.addresses
            $merge:
              - $for: listener in gateway.spec.listeners
                $if: ${{ listener.protocol in ["HTTP", "HTTPS"] }}
                ${{ lower(address.value) }} ${{ listener.port }}: ${{ gateway.metadata.namespace }}/${{ gateway.metadata.name }}
    # The key of the oldest Gateway that asks for each "ADDRESS PORT".
    holders:
      $merge: ${{ claims | map(.sockets) | flatten() | reverse() }}

- id: gateways
  for: gateway in gateways
  uses: ./gateway.yaml
  with:
    gateway: ${{ gateway }}
    holders: ${{ holders }}
    granted: ${{ steps.secretGrants.out.granted }}

- let:
    gateways: ${{ steps.gateways | map([.out.key, .out]) | fromPairs() }}
    routes: >-
      ${{ filter(routes, let namespace = .metadata.namespace;
      any(.spec.parentRefs, (.namespace ?? namespace) + "/" + .name in gateways)) }}

- id: namespaces
  if: ${{ any(values(gateways), any(.listeners, .from == "Selector")) }}
  uses: list-objects
  with: {apiVersion: v1, kind: Namespace}

- id: serviceGrants
  uses: ./grants.yaml
  with: {from: HTTPRoute, to: Service}

- id: services
  uses: ./services.yaml
  with:
    routes: ${{ routes }}

- let:
    labels: ${{ steps.namespaces | map([.metadata.name, .metadata.labels]) | fromPairs() }}

- id: routes
  for: route in routes
  uses: ./route.yaml
  with:
    route: ${{ route }}
    gateways: ${{ gateways }}
    labels: ${{ labels[route.metadata.namespace] }}
    granted: ${{ steps.serviceGrants.out.granted }}
    backends: ${{ steps.services.out.backends }}

- let:
    # What the routes put on each listener, by the listener's id.
    placed: ${{ steps.routes | map(.out.places) | flatten() | groupBy(.listener) }}

- id: application
  uses: ./application.yaml
  with:
    gateways: ${{ values(gateways) }}
    placed: ${{ placed }}
    pools: ${{ steps.services.out.pools }}

- id: out
  let:
    application: ${{ steps.application.out.application }}
    gateways: ${{ gateways }}
    routes: ${{ steps.routes | map([.out.key, .out.parents]) | fromPairs() }}
    attached: ${{ toPairs(placed) | map([#[0], len(groupBy(#[1], .route))]) | fromPairs() }}
