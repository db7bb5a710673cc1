description: Posts a tenant to one device.
imports: [./replies.yaml]
inputs:
  url: {description: The device.}
  connection: {description: The inputs that every request has.}
  tenant: {description: The AS3 Tenant.}
  mayBeBusy: {default: false, description: "Whether a 503 is an answer, and not a failure."}
steps:
  # A reply may have 8 MiB. A tenant that could not be read back could never be changed again.
  - if: ${{ len(toJSON(tenant)) > 8000000 }}
    uses: fail
    reason: TooLarge
    with:
      message: the tenant ${{ self.metadata.name }} would have more than 8 MB, so the device keeps the one that it has

  # A tenant with nothing but its class is removed. DELETE would erase the whole device if it ever lost its name.
  - id: posted
    uses: http-request
    with:
      $merge: ${{ connection }}
      method: POST
      url: ${{ url }}/mgmt/shared/appsvcs/declare
      idempotent: true
      # After 45 seconds AS3 answers 202, and goes on in a task.
      timeLimit: 1m
      expect: [200, 202, 207, 422, "${{ mayBeBusy ? 503 : omit }}"]
      json:
        class: AS3
        action: deploy
        persist: true
        declaration:
          class: ADC
          schemaVersion: 3.19.0
          ${{ self.metadata.name }}: ${{ tenant }}
outputs:
  result: ${{ resultOf(steps.posted, steps.posted.json.id, url, self.metadata.name) }}
