description: Finds what a device has under the class's name.
inputs:
  url: {description: The device.}
  connection: {description: The inputs that every request has.}
  tenant: {description: The AS3 Tenant that it is to have.}
steps:
  - let:
      name: ${{ self.metadata.name }}
      request:
        $merge: ${{ connection }}
        # While another device keeps the run waiting, an equal request is not sent again. This makes it differ with the tenant.
        headers: {X-Wanted-Remark: "${{ tenant.remark ?? omit }}"}
        expect: [200, 204, 404]

  - id: stored
    uses: http-request
    with:
      $merge: ${{ request }}
      url: ${{ url }}/mgmt/shared/appsvcs/declare/${{ name }}

  # While its services restart, a device answers 404 for every path.
  - if: |-
      ${{ let reply = steps.stored;
          !(reply.status == 204 || reply.status == 200 && reply.json.class == "ADC"
            || reply.json.code == 404 && !(reply.json.message contains "not registered")) }}
    uses: fail
    with:
      message: >-
        GET ${{ url }}/mgmt/shared/appsvcs/declare/${{ name }}: ${{ steps.stored.status }},
        but not from AS3: ${{ steps.stored.json.message ?? "no message" }}
      retry: true

  # AS3 knows only its own tenants, and would wipe a partition of this name that was made in another way.
  - id: partition
    if: ${{ steps.stored.json[name] == nil && tenant.remark != nil }}
    uses: http-request
    with:
      $merge: ${{ request }}
      url: ${{ url }}/mgmt/tm/auth/partition/${{ name }}

  - if: ${{ steps.partition != nil && steps.partition.status != 200 && !(steps.partition.json.message startsWith "01020036:") }}
    uses: fail
    with:
      message: >-
        GET ${{ url }}/mgmt/tm/auth/partition/${{ name }}: ${{ steps.partition.status }},
        which does not show that there is no such partition: ${{ steps.partition.json.message ?? "no message" }}
      retry: true
outputs:
  # The tenant as AS3 remembers it, or nil.
  tenant: ${{ steps.stored.json[name] }}
  # Why what is there must be left alone, or nil.
  foreign: |-
    ${{ if steps.partition.status == 200 { "the partition " + name + " is not a tenant of AS3" }
        else if steps.stored.json[name] != nil && steps.stored.json[name].label != params.owner {
          "the tenant " + name + " does not have the label " + params.owner }
        else { nil } }}
