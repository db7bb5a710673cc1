apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: gateway-class
spec:
  description: Keeps F5 BIG-IPs serving what the Gateways and HTTPRoutes of a GatewayClass describe.
  params:
    controllerName: {default: f5.io/gateway-controller-name, description: Only GatewayClasses that name this controller are served.}
    bigips: {type: list, description: "The devices, as in [https://192.0.2.1:8443]. Each gets the same declaration."}
    addressPool: {type: list, default: [], description: "Addresses for Gateways that name none, as in [192.0.2.16/28, 192.0.2.40-192.0.2.49]."}
    username: {default: admin, description: An administrator of the devices.}
    passwordSecret: {default: kube-system/bigip-login, description: "NAMESPACE/NAME of a Secret with the key password."}
    ca: {default: "", description: "PEM certificates to trust, if not the system's."}
    serverName: {default: "", description: "The name in the devices' certificates, if not the URL's host."}
    fingerprints: {type: list, default: [], description: "SHA-256 fingerprints of the devices' certificates, in place of ca."}
    insecure: {default: false, description: Do not check the devices' certificates.}
    owner: {default: flowd, description: The label of this installation's tenants. No other tenant is changed.}
    resync: {default: 5m, description: How often to compare with what AS3 has stored.}
    repair: {default: 1h, description: "How often to post again, which undoes edits on the devices. 0s is never."}
    debounce: {default: 1s, description: How long changes must pause before they are deployed.}
  imports: [./keys.yaml]
  triggers:
    # Gateways, routes and the rest need no watch: a class runs again when what it read changes.
    - watch:
        apiVersion: gateway.networking.k8s.io/v1
        kind: GatewayClass
        where: ${{ self.spec.controllerName == params.controllerName }}
        resync: ${{ params.resync }}
        debounce: ${{ params.debounce }}
  steps:
    - uses: ./sync.yaml

  # A deleted class is served until its Gateways are gone. One without the finalizer has no tenant.
  teardown:
    - if: ${{ "gateway-exists-finalizer.gateway.networking.k8s.io" in self.metadata.finalizers }}
      steps:
        - id: sync
          uses: ./sync.yaml
        # A teardown has no resync, so reached() asks for the next run.
        - let:
            due: ${{ reached(now().Add(params.resync)) }}
        - uses: wait-for-condition
          reason: InUse
          with:
            until: ${{ steps.sync.removed }}
            message: the class still has Gateways, or its tenant is still on a device
