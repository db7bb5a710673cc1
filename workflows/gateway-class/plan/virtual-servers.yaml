description: The AS3 objects for one port of a Gateway.
functions:
  objectsOf(port, irule):
    $let:
      secure: ${{ port.scheme == "https" }}
      ruleName: ${{ shorten("rule." + port.name, 100, ".") }}
      tlsName: ${{ shorten("tls." + port.name, 100, ".") }}
      certificates: ${{ port.listeners | map(.certificates) | flatten() }}
    $merge:
      - $for: i, address in port.addresses
        ${{ shorten("gw." + port.name + "." + string(i), 100, ".") }}:
          class: '${{ secure ? "Service_HTTPS" : "Service_HTTP" }}'
          virtualAddresses: ["${{ address }}"]
          virtualPort: ${{ port.number }}
          profileHTTP: basic
          snat: auto
          persistenceMethods: []
          iRules: ["${{ ruleName }}"]
          $merge:
            $if: ${{ secure }}
            serverTLS: ${{ tlsName }}
            redirect80: false
      - $for: certificate in certificates
        ${{ certificate.name }}:
          class: Certificate
          certificate: ${{ certificate.certificate }}
          privateKey: ${{ certificate.privateKey }}
    ${{ tlsName }}:
      $if: ${{ secure }}
      class: TLS_Server
      certificates:
        - $for: name in certificates | map(.name) | uniq()
          certificate: ${{ name }}
    ${{ ruleName }}:
      class: iRule
      expand: false
      iRule: ${{ irule }}

  poolsUsedBy(port, placed): |-
    ${{ let places = port.listeners | map(placed[.id] ?? []) | flatten();
        places | map(map(.candidates, map(.action.backends, .pool ?? omit))) | flatten() }}
