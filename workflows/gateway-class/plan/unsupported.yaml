# Gives `what` a `rule` has that the iRule cannot do, or nil.
- let:
    supported: [RequestHeaderModifier, ResponseHeaderModifier, RequestRedirect]
    filter: ${{ find(rule.filters, .type not in supported) }}
    tests: ${{ rule.matches | map([.path, .headers, .queryParams]) | flatten() }}
    edits: ${{ rule.filters | map([.requestHeaderModifier, .responseHeaderModifier]) | flatten() }}
    texts:
      - ${{ map(tests, [.name, .value]) }}
      - ${{ map(edits, [.remove, map(concat(.set, .add), [.name, .value])]) }}
      - ${{ map(rule.filters, [.requestRedirect.hostname, .requestRedirect.path.replaceFullPath]) }}
    found:
      - $if: ${{ filter != nil }}
        what: a filter of type ${{ filter.type }}
      - $if: ${{ len(rule.filters) > 1 && len(groupBy(rule.filters, .type)) < len(rule.filters) }}
        what: two filters of one type
      - $if: ${{ any(rule.backendRefs, len(.filters) > 0) }}
        what: a filter on a backend
      - $if: ${{ any(rule.filters, .requestRedirect.path.type == "ReplacePrefixMatch") }}
        what: a redirect with ReplacePrefixMatch
      - $if: ${{ any(tests, .type == "RegularExpression") }}
        what: a match of type RegularExpression
      - $if: ${{ len(rule.timeouts) > 0 }}
        what: a timeout
      - $if: '${{ any(flatten(texts), # matches `\p{Cc}`) }}'
        what: a control character in a value

- id: out
  let:
    what: ${{ found[0].what }}
