# Finds the listeners of a `gateway` that one `ref` of a `route` attaches to, and the hostnames that they share.
# Having no hostname is written "*", which covers all.
- let:
    named: ${{ filter(gateway.listeners, ref.sectionName in [nil, .name] && ref.port in [nil, .port]) }}
    admitting: >-
      ${{ filter(named, .takesRoutes && (.from == "All"
      || .from == "Same" && ref.namespace in [nil, route.metadata.namespace]
      || .from == "Selector" && selects(.selector, labels))) }}
    hostnames: '${{ len(route.spec.hostnames) > 0 ? route.spec.hostnames : ["*"] }}'
    # Where one hostname covers the other, the narrower is served.
    shared:
      - $for: listener in admitting
        places:
          - $for: hostname in hostnames
            $if: ${{ hostname == listener.hostname || listener.hostname startsWith "*" && hostname endsWith listener.hostname[1:] }}
            listener: ${{ listener.id }}
            hostname: ${{ hostname }}
          - $if: '${{ any(hostnames, # startsWith "*" && listener.hostname endsWith #[1:]) }}'
            listener: ${{ listener.id }}
            hostname: ${{ listener.hostname }}
    places: ${{ shared | map(.places) | flatten() }}
    refusals:
      - $if: ${{ len(named) == 0 }}
        reason: NoMatchingParent
        message: Gateway ${{ gateway.key }} has no listener with this sectionName and port.
      - $if: ${{ len(admitting) == 0 }}
        reason: NotAllowedByListeners
        message: No such listener of Gateway ${{ gateway.key }} admits HTTPRoutes from namespace ${{ route.metadata.namespace }}.
      - $if: ${{ len(places) == 0 }}
        reason: NoMatchingListenerHostname
        message: No such listener of Gateway ${{ gateway.key }} shares a hostname with the route.

- id: out
  let:
    ref: ${{ ref }}
    places: ${{ places }}
    refusal: ${{ refusals[0] }}
