description: Where a route attaches, and what it is told.
imports: [../keys.yaml, ./rules.yaml]
functions:
  # The `labels` are those of the route's namespace. Gives the conditions for its `parents` in this class, and the `places`
  # where it is served.
  planRoute(route, labels, gatewayPlans, backends, granted):
    $let:
      key: ${{ keyOf(route) }}
      rules: '${{ map(route.spec.rules, planRule(route, #, #index, backends, granted)) }}'
      unsupported: ${{ find(rules, .unsupported != nil).unsupported }}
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
        $if: ${{ unsupported == nil }}
        listener: ${{ place.listener }}
        hostname: ${{ place.hostname }}
        route: ${{ key }}
        candidates: ${{ rules | map(.candidates) | flatten() }}

  # The listeners of a Gateway that one parentRef attaches to, each with the hostnames that it shares with the route.
  attach(route, labels, ref, gateway):
    $let:
      named: ${{ filter(gateway.listeners, ref.sectionName in [nil, .name] && ref.port in [nil, .port]) }}
      admitting: |-
        ${{ filter(named, .takesRoutes && (
              .from == "All" ||
              .from == "Same" && ref.namespace in [nil, route.metadata.namespace] ||
              .from == "Selector" && selects(.selector, labels))) }}
      # Having no hostname is written "*". Where one hostname covers the other, the narrower is served.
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

  covers(pattern, hostname): ${{ pattern == hostname || pattern startsWith "*" && hostname endsWith pattern[1:] }}
