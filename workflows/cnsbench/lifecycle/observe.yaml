description: Finds out how far the workloads are, and notes the instances that are complete.
functions:
  podsOf(set, pods): ${{ filter(pods, selects(set.spec.selector, .metadata.labels)) }}

  hasPods(object, pods, livePodsByJob): |-
    ${{ if object.kind == "Job" { object.metadata.name in livePodsByJob }
        else if object.kind == "StatefulSet" { object.spec.replicas == 0 || !isEmpty(podsOf(object, pods)) }
        else { true } }}

  # A StatefulSet restarts a container that has ended, so that is how its end shows.
  hasRestarted(pod): ${{ !isEmpty(pod.status.containerStatuses) && all(pod.status.containerStatuses, .restartCount > 0) }}

  isComplete(object, pods): |-
    ${{ if object.kind == "Job" { (object.status.succeeded ?? 0) >= (object.spec.completions ?? 1) }
        else if object.kind == "StatefulSet" { let own = podsOf(object, pods); !isEmpty(own) && all(own, hasRestarted(#)) }
        else { object.status.phase in ["Succeeded", "Bound"] } }}

  hasFailed(object): ${{ object.status.phase == "Failed" || condition(object, "Failed").status == "True" }}

  titleOf(object): ${{ object.kind }} ${{ object.metadata.name }}

  # The instances, each as WORKLOAD/NUMBER, of which every object is complete.
  completeInstances(objects, pods):
    - $for: instance, parts in groupBy(objects, .metadata.annotations["cnsbench.example.com/instance"] ?? "")
      $if: '${{ instance != "" && all(parts, isComplete(#, pods)) }}'
      $value: ${{ instance }}
steps:
  - id: lists
    for: 'kind, apiVersion in {Job: "batch/v1", PersistentVolumeClaim: "v1", Pod: "v1", StatefulSet: "apps/v1"}'
    uses: list-objects
    with: {apiVersion: "${{ apiVersion }}", kind: "${{ kind }}", selector: workloadname}

  - let:
      labelled: ${{ flatten(steps.lists) }}
      names: ${{ map(self.spec.workloads, .name) }}
      pods: ${{ filter(labelled, .kind == "Pod" && .metadata.labels.workloadname in names) }}
      livePodsByJob: |-
        ${{ pods | filter(.status.phase != "Failed")
            | groupBy(.metadata.labels["job-name"] ?? .metadata.ownerReferences[0].name ?? "") }}
      # A Job's Pods are not among these, so nothing counts twice.
      owned: '${{ filter(labelled, ownedBy(self, #)) }}'
      workloads: ${{ filter(owned, .metadata.annotations.role == "workload") }}

      # An instance stays complete when its Job is cleaned up. A copy of the Benchmark has another UID, and starts at none.
      annotation: completed.cnsbench.example.com/${{ self.metadata.uid }}
      recorded: '${{ split(self.metadata.annotations[annotation] ?? "", ",") | filter(# != "") }}'
      completed: ${{ concat(completeInstances(workloads, pods), recorded) | uniq() | sort() }}

  - if: ${{ completed != recorded }}
    uses: patch-object
    with:
      mergePatch:
        metadata:
          annotations:
            ${{ annotation }}: ${{ join(completed, ",") }}
outputs:
  # How many instances are complete, by workload.
  completions:
    $merge:
      - $for: name in names
        ${{ name }}: ${{ count(completed, hasPrefix(#, name + "/")) }}
  unfinished: ${{ self.spec.workloads | filter(completions[.name] < countOf(#)) | map(.name) }}
  failed: ${{ owned | filter(hasFailed(#)) | map(titleOf(#)) }}
  # What has failed will never start, and is reported once the Benchmark runs.
  starting:
    - $for: object in workloads
      $if: ${{ !hasPods(object, pods, livePodsByJob) && !isComplete(object, pods) && !hasFailed(object) }}
      $value: ${{ titleOf(object) }}
    - $for: pod in pods
      $if: ${{ pod.status.phase not in ["Running", "Succeeded", "Failed"] }}
      $value: ${{ titleOf(pod) }}
