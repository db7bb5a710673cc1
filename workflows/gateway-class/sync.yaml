description: Brings the devices and all status in line with one class.
imports: [./addresses/claims.yaml]
steps:
  - id: accept
    uses: ./accept.yaml

  - id: gateways
    uses: list-objects
    with: {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, allNamespaces: true}

  - let:
      gateways: ${{ filter(steps.gateways, .spec.gatewayClassName == self.metadata.name) }}
      inUse: ${{ !isEmpty(gateways) }}

  - if: ${{ inUse }}
    uses: set-finalizer
    with: {finalizer: gateway-exists-finalizer.gateway.networking.k8s.io}

  # A refused class deploys nothing, but its tenant is still removed with its last Gateway.
  - id: served
    if: ${{ steps.accept.accepted || !inUse }}
    steps:
      - id: classes
        uses: list-objects
        with:
          apiVersion: gateway.networking.k8s.io/v1
          kind: GatewayClass
          where: ${{ object.spec.controllerName == params.controllerName && object.metadata.name != self.metadata.name }}

      - let:
          peers: ${{ let ours = concat([self], steps.classes) | groupBy(.metadata.name); filter(steps.gateways, .spec.gatewayClassName in ours) }}

      - id: assign
        uses: ./addresses/assign.yaml
        with:
          gateways: ${{ gateways }}
          peers: ${{ peers }}
          allGateways: ${{ steps.gateways }}
          otherClasses: ${{ steps.classes }}

      - id: routes
        uses: list-objects
        with: {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, allNamespaces: true}

      - id: plan
        uses: ./plan/plan.yaml
        with:
          gateways: ${{ gateways }}
          addresses: ${{ steps.assign.addresses }}
          allRoutes: ${{ steps.routes }}

      # What a route is told does not depend on the devices, so it does not wait for them.
      - uses: ./report/routes.yaml
        onError: continue
        with:
          peers: ${{ peers }}
          allRoutes: ${{ steps.routes }}
          parents: ${{ steps.plan.parents }}

      - let:
          deployed: ${{ values(steps.plan.gateways) | filter(.served) | map(.addresses.usable) | flatten() }}

      - uses: ./addresses/note.yaml
        with: {addresses: "${{ concat(notedOn(self), deployed) }}"}

      - id: devices
        if: ${{ steps.accept.canBeTenant }}
        uses: ./devices/deploy.yaml
        with:
          application: '${{ inUse ? steps.plan.application : nil }}'

      - if: ${{ all(steps.devices.troubles, .reason == "ForeignTenant") }}
        uses: ./addresses/note.yaml
        with: {addresses: "${{ deployed }}"}

      - for: gateway in gateways
        uses: ./report/gateway.yaml
        onError: continue
        with:
          gateway: ${{ gateway }}
          plan: ${{ steps.plan.gateways[keyOf(gateway)] }}
          attached: ${{ steps.plan.attached }}
          troubles: ${{ filter(steps.devices.troubles, !.harmless) }}

  - let:
      troubles: ${{ steps.served.devices.troubles }}
      # Another's tenant is not ours to remove, so it does not hold the class.
      removed: ${{ !inUse && all(troubles, .reason == "ForeignTenant") }}

  - if: ${{ removed }}
    uses: set-finalizer
    with: {finalizer: gateway-exists-finalizer.gateway.networking.k8s.io, present: false}

  # A request that failed has been reported already, and will be retried.
  - for: trouble in troubles
    if: ${{ !removed && trouble.reason != "RequestFailed" }}
    uses: fail
    with:
      reason: ${{ trouble.reason }}
      message: ${{ trouble.message }}
      retry: true
outputs:
  # True once the class has no Gateway and no tenant.
  removed: ${{ removed }}
