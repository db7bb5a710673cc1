# Puts the `application` on every device, or, if it is nil, takes the class's tenant off them.
# Gives `troubles`, each with a reason and a message. With none, every device is done.
- let:
    tenant:
      class: Tenant
      $merge:
        $if: ${{ application != nil }}
        label: ${{ params.owner }}
        remark: ${{ sha256(application) }}
        serviceMain: ${{ application }}
    # An annotation holds the id of each device's unfinished task, so that a later run can follow it.
    noted: ${{ self.metadata.annotations["flowd.dev/as3-tasks"] }}
    tasks: '${{ noted == nil ? {} : fromJSON(noted) }}'

- id: login
  uses: ./login.yaml
  onError: continue

- id: devices
  for: url in steps.login.out.urls
  uses: ./device.yaml
  onError: continue
  reason: RequestFailed
  with:
    url: ${{ url }}
    connection: ${{ steps.login.out.connection }}
    tenant: ${{ tenant }}
    # The id becomes part of a URL, and must not lead the administrator's request elsewhere.
    task: '${{ string(tasks[url] ?? "") matches `^[\w-]+$` ? tasks[url] : nil }}'

# A device that did not answer keeps its task.
- let:
    answered: ${{ steps.devices | map([.out.url, .out.task]) | fromPairs() }}
    unfinished: '${{ merge(tasks, answered) | toPairs() | filter(#[0] in steps.login.out.urls && #[1] != nil) | fromPairs() }}'

- if: ${{ unfinished != tasks }}
  uses: patch-object
  with:
    mergePatch:
      metadata:
        annotations:
          flowd.dev/as3-tasks: '${{ len(unfinished) > 0 ? reveal(toJSON(unfinished)) : null }}'

- id: out
  let:
    troubles:
      - $for: device in steps.devices
        $if: ${{ device.out.trouble != nil }}
        $merge: ${{ device.out.trouble }}
      - $if: ${{ (errors.login ?? errors.devices) != nil }}
        reason: RequestFailed
        message: ${{ errors.login ?? errors.devices }}
