# Reads the Secret that `ref` names, unless it is another namespace's and there is no grant.
- id: target
  uses: ./reference.yaml
  with: {ref: "${{ ref }}", from: "${{ from }}", kind: Secret, granted: "${{ granted }}"}

- let:
    target: ${{ steps.target.out }}

- id: secret
  if: ${{ target.rightKind && target.permitted }}
  uses: get-object
  with:
    apiVersion: v1
    kind: Secret
    namespace: ${{ target.namespace }}
    name: ${{ ref.name }}
    optional: true

- let:
    crt: ${{ fromBase64(steps.secret.data["tls.crt"] ?? "") }}
    key: ${{ fromBase64(steps.secret.data["tls.key"] ?? "") }}
    faults:
      - $if: ${{ !target.rightKind }}
        reason: InvalidCertificateRef
        message: ${{ ref.kind }} ${{ target.key }} is not a Secret.
      - $if: ${{ !target.permitted }}
        reason: RefNotPermitted
        message: No ReferenceGrant permits the use of Secret ${{ target.key }}.
      - $if: ${{ steps.secret == nil }}
        reason: InvalidCertificateRef
        message: Secret ${{ target.key }} does not exist.
      - $if: ${{ !(crt contains "-----BEGIN CERTIFICATE-----" && key contains "PRIVATE KEY-----") }}
        reason: InvalidCertificateRef
        message: Secret ${{ target.key }} needs PEM text in tls.crt and tls.key.

- id: out
  let:
    name: ${{ shorten("scrt." + target.namespace + "." + ref.name, 100, ".") }}
    certificate: ${{ crt }}
    privateKey: ${{ key }}
    fault: ${{ faults[0] }}
