description: Checks the settings, and reads the password.
steps:
  - let:
      urls: ${{ params.bigips | map(string(#) | trim() | trimSuffix("/")) | uniq() }}
      secret: ${{ split(params.passwordSecret, "/") }}

  # Declarations hold private keys, so plain HTTP will not do.
  - if: '${{ isEmpty(urls) || !all(urls, # matches `^https://[^@?#\s]+$`) }}'
    uses: fail
    with: {reason: InvalidSettings, message: "the param bigips must list one or more URLs like https://HOST:PORT, with no user or query"}

  - if: ${{ len(secret) != 2 || "" in secret }}
    uses: fail
    with: {reason: InvalidSettings, message: the param passwordSecret must be NAMESPACE/NAME}

  - id: secret
    uses: get-object
    with:
      apiVersion: v1
      kind: Secret
      namespace: ${{ secret[0] }}
      name: ${{ secret[1] }}
      optional: true

  - let:
      password: ${{ trim(fromBase64(steps.secret.data.password ?? "")) }}

  - if: ${{ password == "" }}
    uses: fail
    with:
      reason: InvalidSettings
      message: Secret ${{ params.passwordSecret }} does not exist, or has no password
outputs:
  urls: ${{ urls }}
  # The inputs that every request has.
  connection:
    auth:
      basic: {username: "${{ params.username }}", password: "${{ password }}"}
    tls:
      ca: ${{ params.ca }}
      serverName: ${{ params.serverName }}
      fingerprints: ${{ params.fingerprints }}
      insecure: ${{ params.insecure }}
