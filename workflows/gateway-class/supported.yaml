description: What is served. Any other field or value is refused, so a later version of Gateway API cannot add one that is ignored.
functions:
  versions(): [v1.2, v1.3, v1.4, v1.5, v1.6]

  # Each has passed its tests in Gateway API's suite.
  features():
    - Gateway
    - GatewayAddressEmpty
    - GatewayHTTPListenerIsolation
    - GatewayPort8080
    - GatewayStaticAddresses
    - HTTPRoute
    - HTTPRoute303RedirectStatusCode
    - HTTPRoute307RedirectStatusCode
    - HTTPRoute308RedirectStatusCode
    - HTTPRouteBackendRequestHeaderModification
    - HTTPRouteDestinationPortMatching
    - HTTPRouteHostRewrite
    - HTTPRouteMethodMatching
    - HTTPRouteNamedRouteRule
    - HTTPRouteParentRefPort
    - HTTPRoutePathRedirect
    - HTTPRoutePathRewrite
    - HTTPRoutePortRedirect
    - HTTPRouteQueryParamMatching
    - HTTPRouteResponseHeaderModification
    - HTTPRouteSchemeRedirect
    - ReferenceGrant

  gatewayFields():
    gatewayClassName: true
    addresses: {type: true, value: true}
    # Each is judged by itself.
    listeners: true
    # The labels and annotations are for objects that a controller makes, and this one makes none.
    infrastructure: {labels: true, annotations: true}
    allowedListeners: {namespaces: {from: [None]}}
    defaultScope: [None]

  listenerFields():
    name: true
    hostname: true
    port: true
    protocol: true
    tls:
      mode: [Terminate]
      certificateRefs: {group: true, kind: true, namespace: true, name: true}
      options: {}
    allowedRoutes:
      kinds: {group: true, kind: true}
      namespaces: {from: [All, Same, Selector], selector: true}

  routeFields():
    $let:
      headers: {set: {name: true, value: true}, add: {name: true, value: true}, remove: true}
      path: {type: [ReplaceFullPath, ReplacePrefixMatch], replaceFullPath: true, replacePrefixMatch: true}
    parentRefs: {group: true, kind: true, namespace: true, name: true, sectionName: true, port: true}
    hostnames: true
    # It concerns only Gateways with a defaultScope.
    useDefaultGateways: true
    rules:
      name: true
      matches: ${{ matchFields() }}
      timeouts: {}
      filters:
        type: [RequestHeaderModifier, ResponseHeaderModifier, RequestRedirect, URLRewrite, ExtensionRef]
        requestHeaderModifier: ${{ headers }}
        responseHeaderModifier: ${{ headers }}
        requestRedirect: {scheme: [http, https], hostname: true, port: true, path: "${{ path }}", statusCode: [301, 302, 303, 307, 308]}
        urlRewrite: {hostname: true, path: "${{ path }}"}
        extensionRef: true
      backendRefs:
        group: true
        kind: true
        namespace: true
        name: true
        port: true
        weight: true
        filters:
          type: [RequestHeaderModifier, ResponseHeaderModifier, ExtensionRef]
          requestHeaderModifier: ${{ headers }}
          responseHeaderModifier: ${{ headers }}
          extensionRef: true

  matchFields():
    path: {type: [Exact, PathPrefix], value: true}
    method: true
    headers: {type: [Exact], name: true, value: true}
    queryParams: {type: [Exact], name: true, value: true}

  # The values of a Service's appProtocol that take HTTP/1.1 in the clear.
  appProtocols(): [http, tcp, ws, kubernetes.io/ws]

  # A message on the first few of the fields that unlistedFields found.
  notSupported(fields): 'Not supported: ${{ fields | take(5) | join(", ") }}.'
