description: Makes one device hold a tenant.
imports: [./replies.yaml]
inputs:
  url: {description: The device.}
  connection: {description: The inputs that every request has.}
  tenant: {description: The AS3 Tenant.}
  task: {description: "The id of a task that an earlier run left unfinished, or nil."}
functions:
  # The name of the virtual server at each "ADDRESS PORT".
  serversOf(application):
    $merge:
      - $for: name in filter(keys(application), {# startsWith "gw."})
        ${{ parseIP(application[name].virtualAddresses[0]) ?? "" }} ${{ application[name].virtualPort ?? "" }}: ${{ name }}

  # The virtual servers that are to have an address and port which another has now.
  successorsIn(application, before):
    $let:
      holders: ${{ serversOf(before) }}
    $value:
      - $for: socket, name in serversOf(application)
        $if: ${{ holders[socket] not in [nil, name] }}
        $value: ${{ name }}
steps:
  - id: polled
    if: ${{ task != nil }}
    uses: http-request
    with:
      $merge: ${{ connection }}
      url: ${{ url }}/mgmt/shared/appsvcs/task/${{ task }}
      expect: [200, 202, 404]

  - if: ${{ task != nil }}
    let:
      earlier: ${{ resultOf(steps.polled, task, url, self.metadata.name) }}

  - id: held
    uses: ./holding.yaml
    with: {url: "${{ url }}", connection: "${{ connection }}", tenant: "${{ tenant }}"}

  - let:
      held: ${{ steps.held.tenant }}
      current: '${{ tenant.remark == nil ? held == nil : held.remark == tenant.remark }}'
      # AS3 compares a declaration with what really runs, so posting it again undoes what was edited on the device.
      repairing: ${{ current && tenant.constants != nil && held.constants.repaired != tenant.constants.repaired }}
      due: ${{ earlier.trouble == nil && steps.held.foreign == nil && (!current || repairing) }}
      successors: '${{ due ? successorsIn(tenant.serviceMain, held.serviceMain) : [] }}'

  # AS3 refuses a new virtual server in the place of one that the same declaration removes.
  - id: cleared
    if: ${{ !isEmpty(successors) }}
    uses: ./post.yaml
    with:
      url: ${{ url }}
      connection: ${{ connection }}
      tenant:
        $merge: ${{ tenant }}
        remark: some virtual servers are yet to come
        serviceMain: ${{ dropKeys(tenant.serviceMain, successors) }}

  - id: deployed
    if: ${{ due && steps.cleared.result.trouble == nil }}
    uses: ./post.yaml
    with: {url: "${{ url }}", connection: "${{ connection }}", tenant: "${{ tenant }}", mayBeBusy: "${{ repairing }}"}

  - let:
      result: ${{ steps.deployed.result ?? steps.cleared.result ?? earlier }}
      troubles:
        - $if: ${{ result.trouble != nil }}
          reason: ${{ result.trouble.reason }}
          message: ${{ result.trouble.message }}
          # A repair that takes long, or must wait, leaves the Gateways programmed.
          harmless: ${{ current && tenant.remark != nil && result.trouble.reason != "Refused" }}
        - $if: ${{ steps.held.foreign != nil }}
          reason: ForeignTenant
          message: '${{ url }}: ${{ steps.held.foreign }}, so it is left alone'
outputs:
  url: ${{ url }}
  # The one that is unfinished now.
  task: ${{ result.task }}
  # Nil once the device is done.
  trouble: ${{ first(troubles) }}
