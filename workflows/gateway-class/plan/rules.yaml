description: What one rule of a route matches, and what it then does.
imports: [../keys.yaml, ./references.yaml, ./orders.yaml]
functions:
  # The rule is the route's at `index`. Its `action` is orders for the iRule.
  planRule(route, rule, index, backends, granted):
    $let:
      shares: ${{ map(rule.backendRefs, shareOf(#, route.metadata.namespace, backends, granted)) }}
      extension: ${{ extensionFault(rule.filters) }}
      filters: ${{ concat(rule.filters, flatten(map(rule.backendRefs, .filters ?? []))) }}
      redirect: ${{ find(rule.filters, .type == "RequestRedirect").requestRedirect }}
    index: ${{ index }}
    matches: ${{ matchesOf(rule) }}
    lacking: '${{ isEmpty(filters) ? nil : badTextIn(filters) }}'
    # Whether it has a filter that may be there to keep requests out.
    guarded: ${{ any(filters, .type not in ["RequestHeaderModifier", "ResponseHeaderModifier", "RequestRedirect", "URLRewrite", "RequestMirror", "CORS"]) }}
    fault: ${{ extension ?? find(shares, .fault != nil).fault }}
    pools: ${{ map(shares, .pool ?? omit) }}
    action: |-
      ${{ if extension != nil { answerOrder(500) }
          else if redirect != nil { filterOrders(rule.filters) + redirectOrders(redirect) }
          else { filterOrders(rule.filters) + splitOrders(filter(shares, .weight > 0)) } }}

  matchesOf(rule):
    - $for: 'match in isEmpty(rule.matches) ? [{path: {type: "PathPrefix", value: "/"}}] : rule.matches'
      $let:
        # Of two conditions on one header, only the first counts.
        headers: ${{ match.headers | groupBy(lower(.name)) | values() | map(first(#)) }}
      written: ${{ match }}
      type: ${{ match.path.type }}
      path: '${{ match.path.type == "Exact" ? match.path.value : trimSuffix(match.path.value, "/") }}'
      tests: ${{ testOrders(match.method, filter(headers, .type in [nil, "Exact"]), filter(match.queryParams, .type in [nil, "Exact"])) }}
      rank: ['${{ match.method == nil }}', '${{ -len(headers) }}', '${{ -len(match.queryParams) }}']

  # No kind of extension is known. Such a filter may guard a backend, so it cannot be skipped.
  extensionFault(filters):
    $let:
      filter: ${{ find(filters, .type == "ExtensionRef") }}
    $if: ${{ filter != nil }}
    reason: InvalidKind
    message: The filter ${{ filter.extensionRef.kind }} ${{ filter.extensionRef.name }} is of no known kind.

  # Where the share of one backendRef goes.
  shareOf(ref, from, backends, granted):
    $let:
      target: ${{ follow(ref, from, "Service", granted) }}
      backend: ${{ backends[target.key + ":" + string(ref.port ?? 0)] }}
      faults:
        - $if: ${{ !target.rightKind }}
          reason: InvalidKind
          message: ${{ ref.kind }} ${{ target.key }} is not a Service.
        - $if: ${{ !target.permitted }}
          reason: RefNotPermitted
          message: No ReferenceGrant permits the use of Service ${{ target.key }}.
        - $if: ${{ backend == nil }}
          reason: BackendNotFound
          message: Service ${{ target.key }} does not exist.
      fault: ${{ first(faults) ?? backend.fault ?? extensionFault(ref.filters) }}
    weight: ${{ ref.weight ?? 1 }}
    fault: ${{ fault }}
    pool: '${{ fault == nil ? backend.pool : nil }}'
    orders: |-
      ${{ if fault != nil { answerOrder(500) }
          else if !backend.ready { answerOrder(503) }
          else { filterOrders(ref.filters) + poolOrder(backend.pool) } }}

  # Text that would change the shape of a request or a response, or nil.
  badTextIn(filters):
    $let:
      answered: ${{ filters | map(concat(.responseHeaderModifier.set, .responseHeaderModifier.add)) | flatten() }}
      edits: ${{ filters | map([.requestHeaderModifier, .responseHeaderModifier]) | flatten() }}
      texts:
        - ${{ map(edits, [.remove, map(concat(.set, .add), [.name, .value])]) }}
        - ${{ map(filters, [.urlRewrite.hostname, .requestRedirect.hostname, values(.requestRedirect.path)]) }}
      found:
        - $if: '${{ any(flatten(texts), # matches `\p{Cc}`) }}'
          $value: a control character in a value
        - $if: '${{ any(filters, any(values(.urlRewrite.path), # matches `[\p{Cc} ?#]`)) }}'
          $value: 'a space, "?" or "#" in a new path'
        # HTTP::respond would take it for an option.
        - $if: ${{ any(filters, .type == "RequestRedirect") && any(answered, lower(.name) matches `^(content|noserver|ifile|-.*)$`) }}
          $value: a header on a redirect whose name the device reserves
    $value: ${{ first(found) }}
