# Judges one `listener` of a `gateway`. `rival` is an older Gateway that has its address and port, if there is one.
- id: certificates
  for: ref in listener.tls.certificateRefs
  if: ${{ listener.protocol == "HTTPS" }}
  uses: ./certificate.yaml
  with:
    ref: ${{ ref }}
    from: ${{ gateway.metadata.namespace }}
    granted: ${{ granted }}

# A selector that does not parse must not stop the other listeners.
- id: selector
  if: ${{ listener.allowedRoutes.namespaces.from == "Selector" }}
  onError: continue
  reason: InvalidSelector
  let:
    tried: ${{ selects(listener.allowedRoutes.namespaces.selector, {}) }}

- if: ${{ errors.selector != nil }}
  uses: fail
  onError: continue
  with:
    reason: InvalidSelector
    message: so listener ${{ listener.name }} of Gateway ${{ gateway.metadata.namespace }}/${{ gateway.metadata.name }} admits no route

- let:
    protocols: [HTTP, HTTPS]
    supported: ${{ listener.protocol in protocols }}
    kinds: ${{ listener.allowedRoutes.kinds }}
    mixed: >-
      ${{ supported
      && any(gateway.spec.listeners, .port == listener.port && .protocol in protocols && .protocol != listener.protocol) }}
    refusals:
      - $if: ${{ !supported }}
        reason: UnsupportedProtocol
        message: Only HTTP and HTTPS are supported.
      - $if: ${{ mixed }}
        reason: PortUnavailable
        message: Port ${{ listener.port }} has both HTTP and HTTPS listeners.
      - $if: ${{ rival != nil }}
        reason: PortUnavailable
        message: The older Gateway ${{ rival }} has port ${{ listener.port }} on this address.
    faults:
      - $if: ${{ listener.protocol == "HTTPS" && len(steps.certificates) == 0 }}
        reason: InvalidCertificateRef
        message: An HTTPS listener needs a certificateRef.
      - $for: certificate in steps.certificates
        $if: ${{ certificate.out.fault != nil }}
        $merge: ${{ certificate.out.fault }}

- id: out
  let:
    id: ${{ gateway.metadata.namespace }}/${{ gateway.metadata.name }}/${{ listener.name }}
    name: ${{ listener.name }}
    port: ${{ listener.port }}
    scheme: ${{ lower(listener.protocol) }}
    hostname: ${{ listener.hostname ?? "*" }}
    certificates: ${{ map(steps.certificates, .out) }}
    takesRoutes: ${{ supported && (len(kinds) == 0 || any(kinds, .group == "gateway.networking.k8s.io" && .kind == "HTTPRoute")) }}
    from: ${{ listener.allowedRoutes.namespaces.from ?? "Same" }}
    selector: '${{ tried != nil ? listener.allowedRoutes.namespaces.selector : nil }}'
    conflicted: ${{ mixed }}
    refusal: ${{ refusals[0] }}
    fault: ${{ faults[0] }}
    usable: ${{ refusal == nil && fault == nil }}
