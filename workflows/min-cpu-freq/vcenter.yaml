# Gives `connection`, the address, login and trust that VM Operator's own settings describe.
- id: provider
  uses: get-object
  with:
    apiVersion: v1
    kind: ConfigMap
    namespace: ${{ params.namespace }}
    name: vsphere.provider.config.vmoperator.vmware.com

# An empty value counts as absent.
- let:
    settings: ${{ toPairs(steps.provider.data) | map([#[0], trim(#[1])]) | filter(#[1] != "") | fromPairs() }}

- for: key in ["VcPNID", "VcCredsSecretName"]
  if: ${{ settings[key] == nil }}
  uses: fail
  with:
    reason: InvalidSettings
    message: ConfigMap ${{ params.namespace }}/${{ steps.provider.metadata.name }} has no ${{ key }}

- id: login
  uses: get-object
  with:
    apiVersion: v1
    kind: Secret
    namespace: ${{ params.namespace }}
    name: ${{ settings.VcCredsSecretName }}

- for: key in ["username", "password"]
  if: ${{ steps.login.data[key] in [nil, ""] }}
  uses: fail
  with:
    reason: InvalidSettings
    message: Secret ${{ params.namespace }}/${{ settings.VcCredsSecretName }} has no ${{ key }}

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

- id: connection
  uses: render-template
  with:
    template:
      url: https://${{ settings.VcPNID }}:${{ settings.VcPort ?? 443 }}/sdk
      username: ${{ fromBase64(steps.login.data.username) }}
      password: ${{ fromBase64(steps.login.data.password) }}
      tls:
        ca: '${{ params.caKind == "Secret" ? fromBase64(ca) : ca }}'
        insecure: ${{ lower(settings.InsecureSkipTLSVerify ?? "") in ["true", "t", "1"] }}
