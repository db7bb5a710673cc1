description: Makes one device hold a tenant.
imports: [./replies.yaml]
inputs:
  url: {description: The device.}
  connection: {description: The inputs that every request has.}
  tenant: {description: The AS3 Tenant.}
  task: {description: "The id of a task that an earlier run left unfinished, or nil."}
steps:
  - let:
      api: ${{ url }}/mgmt/shared/appsvcs

  - id: polled
    if: ${{ task != nil }}
    uses: http-request
    with:
      $merge: ${{ connection }}
      url: ${{ api }}/task/${{ task }}
      expect: [200, 202, 404]

  - if: ${{ task != nil }}
    let:
      earlier: ${{ resultOf(steps.polled, task, url, self.metadata.name) }}

  - id: stored
    if: ${{ earlier.trouble == nil }}
    uses: http-request
    with:
      $merge: ${{ connection }}
      url: ${{ api }}/declare/${{ self.metadata.name }}
      # While another device keeps the run waiting, an equal request is not sent again. This makes it differ with the tenant.
      headers: {X-Wanted-Remark: "${{ tenant.remark ?? omit }}"}
      expect: [200, 204, 404]

  - let:
      reply: ${{ steps.stored }}
      held: ${{ reply.json[self.metadata.name] }}
      foreign: ${{ held != nil && held.label != params.owner }}
      # While its services restart, a device answers 404 for every path.
      understood: >-
        ${{ reply.status == 204 || reply.status == 200 && reply.json.class == "ADC"
        || reply.json.code == 404 && !(reply.json.message contains "not registered") }}

  - if: ${{ reply != nil && !understood }}
    uses: fail
    with:
      message: 'GET ${{ api }}/declare/${{ self.metadata.name }}: ${{ reply.status }}, but not from AS3: ${{ reply.json.message ?? "no message" }}'
      retry: true

  # A tenant with nothing but its class is removed. DELETE would erase the whole device if it ever lost its name.
  - id: posted
    if: '${{ reply != nil && !foreign && (tenant.remark == nil ? held != nil : held.remark != tenant.remark) }}'
    uses: http-request
    with:
      $merge: ${{ connection }}
      method: POST
      url: ${{ api }}/declare
      idempotent: true
      # After 45 seconds AS3 answers 202, and goes on in a task.
      timeLimit: 1m
      expect: [200, 202, 207, 422]
      json:
        class: AS3
        action: deploy
        persist: true
        declaration:
          class: ADC
          schemaVersion: 3.19.0
          ${{ self.metadata.name }}: ${{ tenant }}

  - let:
      result: '${{ steps.posted == nil ? earlier : resultOf(steps.posted, steps.posted.json.id, url, self.metadata.name) }}'
      notOurs:
        $if: ${{ foreign }}
        reason: ForeignTenant
        message: '${{ url }}: the tenant ${{ self.metadata.name }} does not have the label ${{ params.owner }}, so it is left alone'
outputs:
  url: ${{ url }}
  # The one that is unfinished now.
  task: ${{ result.task }}
  # Nil once the device is done.
  trouble: ${{ result.trouble ?? notOurs ?? nil }}
