# Turns the `rule` at `index` of a `route` into `candidates`: one for each match, with its order and what it does.
- id: backends
  for: ref in rule.backendRefs
  uses: ./backend.yaml
  with:
    ref: ${{ ref }}
    from: ${{ route.metadata.namespace }}
    granted: ${{ granted }}
    backends: ${{ backends }}

- id: support
  uses: ./unsupported.yaml
  with:
    rule: ${{ rule }}

- let:
    action:
      source: ${{ route.metadata.namespace }}/${{ route.metadata.name }}, rule ${{ index }}
      request: ${{ find(rule.filters, .type == "RequestHeaderModifier").requestHeaderModifier }}
      response: ${{ find(rule.filters, .type == "ResponseHeaderModifier").responseHeaderModifier }}
      redirect: ${{ find(rule.filters, .type == "RequestRedirect").requestRedirect }}
      backends: ${{ map(steps.backends, .out) }}
      weight: ${{ sum(steps.backends, .out.weight) }}
    # Of two conditions on one header, only the first counts.
    conditions:
      - $for: 'match in len(rule.matches) > 0 ? rule.matches : [{path: {type: "PathPrefix", value: "/"}}]'
        exact: ${{ match.path.type == "Exact" }}
        path: '${{ match.path.type == "Exact" ? match.path.value : trimSuffix(match.path.value, "/") }}'
        method: ${{ match.method }}
        headers: ${{ match.headers | groupBy(lower(.name)) | values() | map(#[0]) }}
        query: ${{ match.queryParams }}

- id: out
  let:
    unsupported:
      $if: ${{ steps.support.out.what != nil }}
      reason: UnsupportedValue
      message: Rule ${{ index }} has ${{ steps.support.out.what }}, which is not supported.
    fault: ${{ find(steps.backends, .out.fault != nil).out.fault }}
    candidates:
      - $for: match in conditions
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
          - ${{ route.metadata.namespace }}/${{ route.metadata.name }}
          - ${{ index }}
