# The AS3 objects for the `listeners` on one port of a `gateway`.
- let:
    port: ${{ listeners[0].port }}
    secure: ${{ listeners[0].scheme == "https" }}
    suffix: ${{ gateway.name }}.${{ port }}
    rule: ${{ shorten("rule." + suffix, 100, ".") }}
    tls: ${{ shorten("tls." + suffix, 100, ".") }}
    certificates: ${{ listeners | map(.certificates) | flatten() }}
    places: ${{ listeners | map(placed[.id] ?? []) | flatten() }}
    used: ${{ places | map(map(.candidates, map(.action.backends, .pool ?? omit))) | flatten() }}

# Exact hostnames come first, and then longer ones.
- id: irule
  uses: render-template
  with:
    file: ./irule.tcl
    vars:
      scheme: ${{ listeners[0].scheme }}
      port: ${{ port }}
      listeners:
        - $for: listener in sortBy(listeners, [.hostname startsWith "*", -len(.hostname)])
          hostname: ${{ listener.hostname }}
          hosts:
            - $for: group in placed[listener.id] | groupBy(.hostname) | values() | sortBy([#[0].hostname startsWith "*", -len(#[0].hostname)])
              hostname: ${{ group[0].hostname }}
              candidates: ${{ group | map(.candidates) | flatten() | sortBy(.order) }}

- id: out
  let:
    objects:
      $merge:
        - $for: i, address in gateway.addresses
          ${{ shorten("gw." + suffix + "." + string(i), 100, ".") }}:
            class: '${{ secure ? "Service_HTTPS" : "Service_HTTP" }}'
            virtualAddresses: ["${{ address }}"]
            virtualPort: ${{ port }}
            profileHTTP: basic
            snat: auto
            persistenceMethods: []
            iRules: ["${{ rule }}"]
            $merge:
              $if: ${{ secure }}
              serverTLS: ${{ tls }}
              redirect80: false
        - $for: certificate in certificates
          ${{ certificate.name }}:
            class: Certificate
            certificate: ${{ certificate.certificate }}
            privateKey: ${{ certificate.privateKey }}
        - $for: name in used
          ${{ name }}: ${{ pools[name] }}
      ${{ tls }}:
        $if: ${{ secure }}
        class: TLS_Server
        certificates:
          - $for: name in certificates | map(.name) | uniq()
            certificate: ${{ name }}
      ${{ rule }}:
        class: iRule
        expand: false
        iRule: ${{ steps.irule }}
