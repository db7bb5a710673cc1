description: Makes every device hold the class's tenant, or takes it off them.
inputs:
  application: {description: "The AS3 Application, or nil to remove the tenant."}
steps:
  - let:
      tenant:
        class: Tenant
        $merge:
          $if: ${{ application != nil }}
          label: ${{ params.owner }}
          remark: ${{ sha256(application) }}
          serviceMain: ${{ application }}
          # AS3 stores this and does nothing with it.
          constants:
            $if: ${{ duration(params.repair) > duration("0s") }}
            class: Constants
            repaired: ${{ string(now().Truncate(params.repair)) }}
      # An annotation holds the id of each device's unfinished task, so that a later run can follow it.
      noted: ${{ self.metadata.annotations["flowd.dev/as3-tasks"] }}
      tasks: '${{ noted == nil ? {} : fromJSON(noted) }}'

  - id: login
    uses: ./login.yaml
    onError: continue

  - id: devices
    for: url in steps.login.urls
    uses: ./device.yaml
    onError: continue
    reason: RequestFailed
    with:
      url: ${{ url }}
      connection: ${{ steps.login.connection }}
      tenant: ${{ tenant }}
      # The id becomes part of a URL, and must not lead the administrator's request elsewhere.
      task: '${{ string(tasks[url] ?? "") matches `^[\w-]+$` ? tasks[url] : nil }}'

  # A device that did not answer keeps its task.
  - let:
      answered: ${{ steps.devices | map([.url, .task]) | fromPairs() }}
      unfinished: '${{ merge(tasks, answered) | toPairs() | filter(#[0] in steps.login.urls && #[1] != nil) | fromPairs() }}'

  - if: ${{ unfinished != tasks }}
    uses: patch-object
    with:
      mergePatch:
        metadata:
          annotations:
            flowd.dev/as3-tasks: '${{ isEmpty(unfinished) ? null : reveal(toJSON(unfinished)) }}'
outputs:
  # With none, every device is done.
  troubles:
    - $for: device in steps.devices
      $value: ${{ device.trouble ?? omit }}
    - $if: ${{ (errors.login ?? errors.devices) != nil }}
      reason: RequestFailed
      message: ${{ errors.login ?? errors.devices }}
