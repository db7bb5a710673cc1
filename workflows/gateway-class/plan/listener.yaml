description: Reads a listener's certificates, and judges it. A refusal denies it Accepted, and a fault ResolvedRefs.
imports: [../supported.yaml, ./hostnames.yaml, ./references.yaml]
inputs:
  gateway: {description: The Gateway.}
  listener: {description: One of its spec.listeners.}
  rival: {description: "The key of an older Gateway that has its address and port, or nil."}
  granted: {description: The Secrets that Gateways may use in other namespaces.}
functions:
  certificate(ref, target, secret):
    $let:
      crt: ${{ fromBase64(secret.data["tls.crt"] ?? "") }}
      key: ${{ fromBase64(secret.data["tls.key"] ?? "") }}
      faults:
        - $if: ${{ !target.rightKind }}
          reason: InvalidCertificateRef
          message: ${{ ref.kind }} ${{ target.key }} is not a Secret.
        - $if: ${{ !target.permitted }}
          reason: RefNotPermitted
          message: No ReferenceGrant permits the use of Secret ${{ target.key }}.
        - $if: ${{ secret == nil }}
          reason: InvalidCertificateRef
          message: Secret ${{ target.key }} does not exist.
        - $if: ${{ !isKeyPair(crt, key) }}
          reason: InvalidCertificateRef
          message: Secret ${{ target.key }} needs a certificate in tls.crt and its key in tls.key, as PEM text.
      # A device sends only the first certificate of a text, and wants the issuers' apart.
      parts: ${{ splitAfter(crt, "-----END CERTIFICATE-----", 2) }}
    name: ${{ shorten("scrt." + target.namespace + "." + ref.name, 100, ".") }}
    certificate: ${{ parts[0] }}
    chain: '${{ parts[1] contains "-----BEGIN CERTIFICATE-----" ? trim(parts[1]) : nil }}'
    privateKey: ${{ key }}
    fault: ${{ first(faults) }}
steps:
  - id: refs
    for: ref in listener.tls.certificateRefs
    if: ${{ listener.protocol == "HTTPS" }}
    steps:
      - let:
          target: ${{ follow(ref, gateway.metadata.namespace, "Secret", granted) }}
      - id: secret
        if: ${{ target.rightKind && target.permitted }}
        uses: get-object
        with: {apiVersion: v1, kind: Secret, namespace: "${{ target.namespace }}", name: "${{ ref.name }}", optional: true}
      - id: judged
        let:
          certificate: ${{ certificate(ref, target, steps.secret) }}

  # A selector that does not parse must not stop the other listeners.
  - id: selector
    if: ${{ listener.allowedRoutes.namespaces.from == "Selector" }}
    onError: continue
    reason: InvalidSelector
    let:
      parses: ${{ selects(listener.allowedRoutes.namespaces.selector, {}) != nil }}

  - if: ${{ errors.selector != nil }}
    uses: fail
    onError: continue
    with:
      reason: InvalidSelector
      message: so listener ${{ listener.name }} of Gateway ${{ keyOf(gateway) }} admits no route

  - let:
      certificates: ${{ map(steps.refs, .judged.certificate) }}
      protocols: [HTTP, HTTPS]
      supported: ${{ listener.protocol in protocols }}
      kinds: ${{ listener.allowedRoutes.kinds }}
      otherKinds: ${{ kinds | filter(.group != "gateway.networking.k8s.io" || .kind != "HTTPRoute") | map(.kind) }}
      unlisted: ${{ unlistedFields(listener, listenerFields()) }}
      secure: ${{ filter(gateway.spec.listeners, .protocol == "HTTPS" && .port == listener.port && .name != listener.name) }}
      mixed: |-
        ${{ supported && any(gateway.spec.listeners, .port == listener.port && .protocol in protocols && .protocol != listener.protocol) }}
      refusals:
        - $if: ${{ !supported }}
          reason: UnsupportedProtocol
          message: Only HTTP and HTTPS are supported.
        - $if: ${{ !isEmpty(unlisted) }}
          reason: UnsupportedValue
          message: ${{ notSupported(unlisted) }}
        - $if: ${{ mixed }}
          reason: PortUnavailable
          message: Port ${{ listener.port }} has both HTTP and HTTPS listeners.
        - $if: ${{ rival != nil }}
          reason: PortUnavailable
          message: The older Gateway ${{ rival }} has port ${{ listener.port }} on this address.
      certificateFaults:
        - $if: ${{ listener.protocol == "HTTPS" && isEmpty(certificates) }}
          reason: InvalidCertificateRef
          message: An HTTPS listener needs a certificateRef.
        - $for: certificate in certificates
          $value: ${{ certificate.fault ?? omit }}
      kindFault:
        $if: ${{ !isEmpty(otherKinds) }}
        reason: InvalidRouteKinds
        message: Only HTTPRoutes are supported, and not ${{ join(otherKinds, " or ") }}.
outputs:
  gatewayKey: ${{ keyOf(gateway) }}
  id: ${{ gatewayKey }}/${{ listener.name }}
  name: ${{ listener.name }}
  port: ${{ listener.port }}
  scheme: ${{ lower(listener.protocol) }}
  hostname: ${{ listener.hostname ?? "*" }}
  certificates: ${{ certificates }}
  takesRoutes: ${{ supported && (isEmpty(kinds) || len(otherKinds) < len(kinds)) }}
  from: ${{ listener.allowedRoutes.namespaces.from ?? "Same" }}
  selector: '${{ parses ? listener.allowedRoutes.namespaces.selector : nil }}'
  conflicted: ${{ mixed }}
  # The name of a listener whose connections a client may reuse for this one, or nil.
  overlap: '${{ scheme == "https" ? find(secure, covers(.hostname ?? "*", hostname) || covers(hostname, .hostname ?? "*")).name : nil }}'
  refusal: ${{ first(refusals) }}
  fault: ${{ first(certificateFaults) ?? kindFault }}
  usable: ${{ isEmpty(refusals) && isEmpty(certificateFaults) }}
