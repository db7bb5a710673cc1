# The list is shared, so the entries of other controllers, and of this controller's other classes, stay.
description: Writes this class's entries in each route's status.parents.
inputs:
  peers: {description: The Gateways of all this controller's classes.}
  allRoutes: {description: Every HTTPRoute.}
  parents: {description: "This class's entries, by the route's key."}
steps:
  - let:
      theirs: ${{ peers | filter(.spec.gatewayClassName != self.metadata.name) | groupBy(keyOf(#)) }}

  - for: route in allRoutes
    steps:
      - let:
          namespace: ${{ route.metadata.namespace }}
          stored: ${{ filter(route.status.parents, .controllerName == params.controllerName && keyOfRef(.parentRef, namespace) not in theirs) }}
          wanted:
            - $for: parent in parents[keyOf(route)]
              parentRef: ${{ parent.ref }}
              controllerName: ${{ params.controllerName }}
              conditions: ${{ withConditions(find(stored, .parentRef == parent.ref).conditions, parent.conditions, route.metadata.generation) }}

      - if: ${{ wanted != stored }}
        uses: set-status
        with:
          apiVersion: gateway.networking.k8s.io/v1
          kind: HTTPRoute
          namespace: ${{ namespace }}
          # With where, a route that has just been deleted is not waited for.
          name: ${{ route.metadata.name }}
          where: ${{ object.metadata.uid == route.metadata.uid }}
          fields:
            parents: '${{ concat(filter(route.status.parents, # not in stored), wanted) }}'
