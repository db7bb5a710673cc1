description: Where a route attaches, and what it is told.
imports: [../keys.yaml, ../supported.yaml, ./hostnames.yaml, ./orders.yaml, ./records.yaml, ./rules.yaml]
functions:
  # The `allowed` are the fields that a route may have, and the `labels` those of its namespace. Gives the conditions for
  # its `parents` in this class, and the `places` where it is served.
  planRoute(route, allowed, labels, gatewayPlans, backends, granted):
    $let:
      key: ${{ keyOf(route) }}
      rules: '${{ map(route.spec.rules, planRule(route, #, #index, backends, granted)) }}'
      unsupported: ${{ unsupportedIn(route, allowed, rules) }}
      candidates: ${{ candidatesOf(route, rules, unsupported == nil) }}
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
      - $for: place in attachments | map(.places) | flatten() | uniq()
        listener: ${{ place.listener }}
        hostname: ${{ place.hostname }}
        route: ${{ key }}
        accepted: ${{ unsupported == nil }}
        candidates: ${{ candidates }}
        pools: '${{ unsupported == nil ? map(rules, .pools) : [] }}'

  unsupportedIn(route, allowed, rules):
    $let:
      unlisted: ${{ unlistedFields(route.spec, allowed) }}
      lacking: ${{ find(rules, .lacking != nil) }}
      large: ${{ find(rules, let action = .action; any(.matches, !fitsRecord(.tests + action))) }}
      messages:
        - {$if: "${{ !isEmpty(unlisted) }}", $value: "${{ notSupported(unlisted) }}"}
        - {$if: "${{ lacking != nil }}", $value: "Rule ${{ lacking.index }} has ${{ lacking.lacking }}, which is not supported."}
        - {$if: "${{ large != nil }}", $value: "Rule ${{ large.index }} has more text than a device takes."}
    $if: ${{ !isEmpty(messages) }}
    reason: UnsupportedValue
    message: ${{ first(messages) }}

  # The requests of a refused route get 500. They must not fall to a broader route, which lacks what this one asked for.
  candidatesOf(route, rules, accepted):
    - $for: [rule in rules, match in rule.matches]
      $let:
        orders: '${{ match.tests + (accepted ? rule.action : answerOrder(500)) }}'
      $if: ${{ accepted || fitsRecord(orders) && isEmpty(unlistedFields(match.written, matchFields())) }}
      type: ${{ match.type }}
      path: ${{ match.path }}
      orders: ${{ orders }}
      order: ['${{ match.rank }}', '${{ route.metadata.creationTimestamp }}', '${{ keyOf(route) }}', '${{ rule.index }}']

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
