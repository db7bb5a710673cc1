description: Where a route attaches, and what it is told.
imports: [../keys.yaml, ../supported.yaml, ./hostnames.yaml, ./orders.yaml, ./records.yaml, ./rules.yaml]
functions:
  # The `allowed` are the fields that a route may have, and the `labels` those of its namespace. Gives the conditions for
  # its `parents` in this class, and the `places` where it is served.
  planRoute(route, allowed, labels, gatewayPlans, backends, granted):
    $let:
      key: ${{ keyOf(route) }}
      rules: '${{ map(route.spec.rules, planRule(route, #, #index, backends, granted)) }}'
      places: ${{ attachments | map(.places) | flatten() | uniq() }}
      wanted: ${{ candidatesOf(route, rules) }}
      unsupported: ${{ unsupportedIn(route, allowed, rules, fitsTenant(wanted, places)) }}
      candidates: '${{ unsupported == nil ? wanted : barriersOf(route, rules) }}'
      fault: ${{ find(rules, .fault != nil).fault }}
      attachments:
        - $for: ref in route.spec.parentRefs
          $let:
            gateway: ${{ gatewayPlans[keyOfRef(ref, route.metadata.namespace)] }}
          $if: ${{ ref.group == "gateway.networking.k8s.io" && ref.kind == "Gateway" && gateway != nil }}
          $value: ${{ attach(route, labels, ref, gateway) }}
    key: ${{ key }}
    parents:
      - $for: attachment in attachments
        $let:
          refusal: ${{ attachment.refusal ?? unsupported }}
        ref: ${{ attachment.ref }}
        conditions:
          - {type: Accepted, status: "${{ refusal == nil }}", $merge: "${{ refusal }}"}
          - {type: ResolvedRefs, status: "${{ fault == nil }}", $merge: "${{ fault }}"}
    places:
      - $for: 'place in unsupported == nil || fitsTenant(candidates, places) ? places : []'
        listener: ${{ place.listener }}
        hostname: ${{ place.hostname }}
        route: ${{ key }}
        accepted: ${{ unsupported == nil }}
        candidates: ${{ candidates }}
        pools: '${{ unsupported == nil ? map(rules, .pools) : [] }}'

  unsupportedIn(route, allowed, rules, fits):
    $let:
      unlisted: ${{ unlistedFields(route.spec, allowed) }}
      lacking: ${{ find(rules, .lacking != nil) }}
      large: ${{ find(rules, let action = .action; any(.matches, !fitsRecord(.tests + action))) }}
      messages:
        - {$if: "${{ !isEmpty(unlisted) }}", $value: "${{ notSupported(unlisted) }}"}
        - {$if: "${{ lacking != nil }}", $value: "Rule ${{ lacking.index }} has ${{ lacking.lacking }}, which is not supported."}
        - {$if: "${{ large != nil }}", $value: "Rule ${{ large.index }} has more text than a device takes."}
        - {$if: "${{ !fits }}", $value: "It would take over 1 MB on a device, as each match is kept for each hostname and listener."}
    $if: ${{ !isEmpty(messages) }}
    reason: UnsupportedValue
    message: ${{ first(messages) }}

  candidatesOf(route, rules):
    - $for: [rule in rules, match in rule.matches]
      type: ${{ match.type }}
      path: ${{ match.path }}
      orders: ${{ match.tests }}${{ rule.action }}
      order: ${{ orderOf(route, rule, match.rank, false) }}

  # Gateway API's precedence among the matches of one path. The least wins.
  orderOf(route, rule, rank, yields): ${{ [rank, yields, route.metadata.creationTimestamp, keyOf(route), rule.index] }}

  # The requests of a refused route get 500, and do not fall to a broader route. An equal one may have them, and so may any
  # if the match cannot be tried. But a filter that may be a guard gives way to none: what cannot be tried then counts as met.
  barriersOf(route, rules):
    - $for: [rule in rules, match in rule.matches]
      $let:
        orders: ${{ match.tests }}${{ answerOrder(500) }}
        anyPath: ${{ match.type not in ["Exact", "PathPrefix"] }}
      $if: ${{ fitsRecord(orders) && (rule.guarded || isEmpty(unlistedFields(match.written, matchFields()))) }}
      type: '${{ anyPath ? "PathPrefix" : match.type }}'
      path: '${{ anyPath ? "" : match.path }}'
      orders: ${{ orders }}
      order: '${{ orderOf(route, rule, anyPath ? [] : match.rank, !rule.guarded) }}'

  # The listeners of a Gateway that one parentRef attaches to, each with the hostnames that it shares with the route.
  attach(route, labels, ref, gateway):
    $let:
      named: ${{ filter(gateway.listeners, ref.sectionName in [nil, .name] && ref.port in [nil, .port]) }}
      admitting: |-
        ${{ filter(named, .takesRoutes && (
              .from == "All" ||
              .from == "Same" && ref.namespace in [nil, route.metadata.namespace] ||
              .from == "Selector" && selects(.selector, labels))) }}
      # Where one hostname covers the other, the narrower is served.
      hostnames: '${{ isEmpty(route.spec.hostnames) ? ["*"] : route.spec.hostnames }}'
      places:
        - $for: [listener in admitting, hostname in hostnames]
          $let:
            narrower: |-
              ${{ if covers(listener.hostname, hostname) { hostname }
                  else if covers(hostname, listener.hostname) { listener.hostname }
                  else { nil } }}
          $if: ${{ narrower != nil }}
          listener: ${{ listener.id }}
          hostname: ${{ narrower }}
      refusals:
        - $if: ${{ isEmpty(named) }}
          reason: NoMatchingParent
          message: Gateway ${{ gateway.key }} has no listener with this sectionName and port.
        - $if: ${{ isEmpty(admitting) }}
          reason: NotAllowedByListeners
          message: No such listener of Gateway ${{ gateway.key }} admits HTTPRoutes from namespace ${{ route.metadata.namespace }}.
        - $if: ${{ isEmpty(places) }}
          reason: NoMatchingListenerHostname
          message: No such listener of Gateway ${{ gateway.key }} shares a hostname with the route.
    ref: ${{ ref }}
    places: ${{ places }}
    refusal: ${{ first(refusals) }}
