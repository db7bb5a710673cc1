description: The AS3 objects for one port of a Gateway.
functions:
  objectsOf(port, irule, records):
    $let:
      secure: ${{ port.scheme == "https" }}
      ruleName: ${{ shorten("rule." + port.name, 100, ".") }}
      tlsName: ${{ shorten("tls." + port.name, 100, ".") }}
      named: ${{ port.listeners | map(.certificates) | flatten() }}
      # A device would not know which of two copies of a certificate to send.
      certificates: ${{ let copies = groupBy(named, .certificate); filter(named, copies[.certificate][0].name == .name) }}
    $merge:
      - $for: i, address in port.addresses
        ${{ shorten("gw." + port.name + "." + string(i), 100, ".") }}:
          class: '${{ secure ? "Service_HTTPS" : "Service_HTTP" }}'
          virtualAddresses: ["${{ address }}"]
          virtualPort: ${{ port.number }}
          profileHTTP: basic
          # Without OneConnect, all requests of a connection may go where its first one went.
          profileMultiplex: basic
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
          chainCA: ${{ certificate.chain ?? omit }}
          privateKey: ${{ certificate.privateKey }}
    ${{ tlsName }}:
      $if: ${{ secure }}
      class: TLS_Server
      certificates:
        - $for: i, name in certificates | map(.name) | uniq()
          certificate: ${{ name }}
          sniDefault: ${{ i == 0 }}
      ssl3Enabled: false
      tls1_0Enabled: false
      tls1_1Enabled: false
      tls1_3Enabled: true
      # TLS 1.3 takes a group in place of AS3's default list of ciphers.
      cipherGroup: {bigip: /Common/f5-default}
    ${{ ruleName }}:
      class: iRule
      expand: false
      iRule: ${{ irule }}
    ${{ port.group }}:
      class: Data_Group
      keyDataType: string
      records:
        - {$for: "key, value in records", key: "${{ key }}", value: "${{ value }}"}
