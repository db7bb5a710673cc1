description: What one rule of a route matches, and what it then does.
imports: [../keys.yaml, ./references.yaml]
functions:
  # Gives a candidate for each match of the rule, which is the route's at `index`.
  planRule(route, rule, index, backends, granted):
    $let:
      key: ${{ keyOf(route) }}
      shares: ${{ map(rule.backendRefs, shareOf(#, route.metadata.namespace, backends, granted)) }}
      lacking: ${{ unsupportedIn(rule) }}
      action:
        source: ${{ key }}, rule ${{ index }}
        request: ${{ find(rule.filters, .type == "RequestHeaderModifier").requestHeaderModifier }}
        response: ${{ find(rule.filters, .type == "ResponseHeaderModifier").responseHeaderModifier }}
        redirect: ${{ find(rule.filters, .type == "RequestRedirect").requestRedirect }}
        backends: ${{ shares }}
        weight: ${{ sum(shares, .weight) }}
    unsupported:
      $if: ${{ !isEmpty(lacking) }}
      reason: UnsupportedValue
      message: Rule ${{ index }} has ${{ first(lacking) }}, which is not supported.
    fault: ${{ find(shares, .fault != nil).fault }}
    candidates:
      - $for: match in matchesOf(rule)
        match: ${{ match }}
        action: ${{ action }}
        # Gateway API's precedence within one hostname. The least wins.
        order:
          - ${{ !match.exact }}
          - ${{ -len(match.path) }}
          - ${{ match.method == nil }}
          - ${{ -len(match.headers) }}
          - ${{ -len(match.query) }}
          - ${{ route.metadata.creationTimestamp }}
          - ${{ key }}
          - ${{ index }}

  matchesOf(rule):
    - $for: 'match in isEmpty(rule.matches) ? [{path: {type: "PathPrefix", value: "/"}}] : rule.matches'
      exact: ${{ match.path.type == "Exact" }}
      path: '${{ match.path.type == "Exact" ? match.path.value : trimSuffix(match.path.value, "/") }}'
      method: ${{ match.method }}
      # Of two conditions on one header, only the first counts.
      headers: ${{ match.headers | groupBy(lower(.name)) | values() | map(first(#)) }}
      query: ${{ match.queryParams }}

  # Where the share of one backendRef goes: to its `pool` or, if there is a `status`, to that answer.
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
      fault: ${{ first(faults) ?? backend.fault }}
    weight: ${{ ref.weight ?? 1 }}
    fault: ${{ fault }}
    pool: '${{ fault == nil ? backend.pool : nil }}'
    status: ${{ if fault != nil { 500 } else if !backend.ready { 503 } else { nil } }}

  # What the rule has that the iRule cannot do.
  unsupportedIn(rule):
    $let:
      filter: ${{ find(rule.filters, .type not in ["RequestHeaderModifier", "ResponseHeaderModifier", "RequestRedirect"]) }}
      tests: ${{ rule.matches | map([.path, .headers, .queryParams]) | flatten() }}
      edits: ${{ rule.filters | map([.requestHeaderModifier, .responseHeaderModifier]) | flatten() }}
      texts:
        - ${{ map(tests, [.name, .value]) }}
        - ${{ map(edits, [.remove, map(concat(.set, .add), [.name, .value])]) }}
        - ${{ map(rule.filters, [.requestRedirect.hostname, .requestRedirect.path.replaceFullPath]) }}
    $value:
      - $if: ${{ filter != nil }}
        $value: a filter of type ${{ filter.type }}
      - $if: ${{ len(rule.filters) > 1 && len(groupBy(rule.filters, .type)) < len(rule.filters) }}
        $value: two filters of one type
      - $if: ${{ any(rule.backendRefs, !isEmpty(.filters)) }}
        $value: a filter on a backend
      - $if: ${{ any(rule.filters, .requestRedirect.path.type == "ReplacePrefixMatch") }}
        $value: a redirect with ReplacePrefixMatch
      - $if: ${{ any(tests, .type == "RegularExpression") }}
        $value: a match of type RegularExpression
      - $if: ${{ !isEmpty(rule.timeouts) }}
        $value: a timeout
      - $if: '${{ any(flatten(texts), # matches `\p{Cc}`) }}'
        $value: a control character in a value
