# Brings the devices and all status in line with one class. Gives `class.removed` once it has no Gateway and no tenant.
- id: accept
  uses: ./accept.yaml

- id: gateways
  uses: list-objects
  with: {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, allNamespaces: true}

- let:
    gateways: ${{ filter(steps.gateways, .spec.gatewayClassName == self.metadata.name) }}
    inUse: ${{ len(gateways) > 0 }}

- if: ${{ inUse }}
  uses: set-finalizer
  with: {finalizer: gateway-exists-finalizer.gateway.networking.k8s.io}

# A refused class deploys nothing, but its tenant is still removed with its last Gateway.
- id: served
  if: ${{ steps.accept.class.accepted || !inUse }}
  steps:
    - id: routes
      uses: list-objects
      with: {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, allNamespaces: true}

    - id: plan
      uses: ./plan/plan.yaml
      with:
        gateways: ${{ gateways }}
        routes: ${{ steps.routes }}

    # What a route is told does not depend on the devices, so it does not wait for them.
    - uses: ./report/routes.yaml
      onError: continue
      with:
        allGateways: ${{ steps.gateways }}
        allRoutes: ${{ steps.routes }}
        routes: ${{ steps.plan.out.routes }}

    - id: devices
      if: ${{ steps.accept.class.canBeTenant }}
      uses: ./devices/deploy.yaml
      with:
        application: '${{ inUse ? steps.plan.out.application : nil }}'

    - for: gateway in gateways
      uses: ./report/gateway.yaml
      onError: continue
      with:
        gateway: ${{ gateway }}
        plan: ${{ steps.plan.out.gateways[gateway.metadata.namespace + "/" + gateway.metadata.name] }}
        attached: ${{ steps.plan.out.attached }}
        troubles: ${{ steps.devices.out.troubles }}

- let:
    troubles: ${{ steps.served.devices.out.troubles }}

# Another's tenant is not ours to remove, so it does not hold the class.
- id: class
  let:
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
