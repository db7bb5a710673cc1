description: Reads vCenter's address, login and trust from VM Operator's own settings.
functions:
  # An empty value counts as absent.
  settingsIn(configMap): ${{ toPairs(configMap.data) | map([#[0], trim(#[1])]) | filter(#[1] != "") | fromPairs() }}
  # A URL has an IPv6 address in brackets.
  hostOf(name): '${{ name contains ":" && name not startsWith "[" ? "[" + name + "]" : name }}'
steps:
  - id: provider
    uses: get-object
    with:
      apiVersion: v1
      kind: ConfigMap
      namespace: ${{ params.namespace }}
      name: vsphere.provider.config.vmoperator.vmware.com

  - let:
      settings: ${{ settingsIn(steps.provider) }}
      # Newer operators have no such key.
      secretName: ${{ settings.VcCredsSecretName ?? params.secretName }}

  - if: ${{ settings.VcPNID == nil }}
    uses: fail
    with:
      reason: InvalidSettings
      message: ConfigMap ${{ params.namespace }}/${{ steps.provider.metadata.name }} has no VcPNID

  - id: login
    uses: get-object
    with:
      apiVersion: v1
      kind: Secret
      namespace: ${{ params.namespace }}
      name: ${{ secretName }}

  - for: key in ["username", "password"]
    if: ${{ isEmpty(steps.login.data[key]) }}
    uses: fail
    with:
      reason: InvalidSettings
      message: Secret ${{ params.namespace }}/${{ secretName }} has no ${{ key }}

  - id: ca
    if: ${{ params.caName != "" }}
    uses: get-object
    with:
      apiVersion: v1
      kind: ${{ params.caKind }}
      namespace: ${{ params.namespace }}
      name: ${{ params.caName }}

  - let:
      ca: ${{ steps.ca.data[params.caKey] ?? "" }}

  - if: ${{ params.caName != "" && ca == "" }}
    uses: fail
    with:
      reason: InvalidSettings
      message: ${{ params.caKind }} ${{ params.namespace }}/${{ params.caName }} has no ${{ params.caKey }}
outputs:
  connection:
    url: https://${{ hostOf(settings.VcPNID) }}:${{ settings.VcPort ?? 443 }}/sdk
    username: ${{ fromBase64(steps.login.data.username) }}
    password: ${{ fromBase64(steps.login.data.password) }}
    tls:
      ca: '${{ params.caKind == "Secret" ? fromBase64(ca) : ca }}'
      insecure: ${{ lower(settings.InsecureSkipTLSVerify ?? "") in ["true", "t", "1"] }}
