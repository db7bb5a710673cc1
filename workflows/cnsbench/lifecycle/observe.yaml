# Finds out how far the workloads are.
# Gives result.starting and result.failed (objects, as text), result.completions (instances, by workload)
# and result.unfinished (workloads).
- id: lists
  for: 'kind, apiVersion in {Job: "batch/v1", PersistentVolumeClaim: "v1", Pod: "v1", StatefulSet: "apps/v1"}'
  uses: list-objects
  with: {apiVersion: "${{ apiVersion }}", kind: "${{ kind }}", selector: workloadname}

- let:
    labelled: ${{ flatten(steps.lists) }}
    names: ${{ map(self.spec.workloads, .name) }}
    pods: ${{ filter(labelled, .kind == "Pod" && .metadata.labels.workloadname in names) }}
    livePodsByJob: >-
      ${{ pods | filter(.status.phase != "Failed")
          | groupBy(.metadata.labels["job-name"] ?? .metadata.ownerReferences[0].name ?? "") }}

    # A Job's Pods are not among these, so nothing counts twice.
    objects:
      - $for: object in labelled
        $if: ${{ any(object.metadata.ownerReferences, .uid == self.metadata.uid) }}
        title: ${{ object.kind }} ${{ object.metadata.name }}
        instance: ${{ object.metadata.annotations["cnsbench.example.com/instance"] }}
        isWorkload: ${{ object.metadata.annotations.role == "workload" }}
        hasPods: >-
          ${{ object.kind == "Job" ? object.metadata.name in livePodsByJob
            : object.kind == "StatefulSet" ? object.spec.replicas == 0 || any(pods, selects(object.spec.selector, .metadata.labels))
            : true }}
        complete: >-
          ${{ object.kind == "Job" ? (object.status.succeeded ?? 0) >= (object.spec.completions ?? 1)
            : object.kind == "StatefulSet" ? (
                let own = filter(pods, selects(object.spec.selector, .metadata.labels));
                len(own) > 0 && all(own, len(.status.containerStatuses) > 0 && all(.status.containerStatuses, .restartCount > 0)))
            : object.status.phase in ["Succeeded", "Bound"] }}
        failed: ${{ object.status.phase == "Failed" || condition(object, "Failed").status == "True" }}

    # An instance stays complete when its Job is cleaned up. A copy of the Benchmark has another UID, and starts at none.
    annotation: completed.cnsbench.example.com/${{ self.metadata.uid }}
    recorded: '${{ split(self.metadata.annotations[annotation] ?? "", ",") | filter(# != "") }}'
    completed: >-
      ${{ objects | filter(.isWorkload && .instance != nil) | groupBy(.instance) | values()
          | filter(all(#, .complete)) | map(#[0].instance) | concat(recorded) | uniq() | sort() }}

- if: ${{ completed != recorded }}
  uses: patch-object
  with:
    mergePatch:
      metadata:
        annotations:
          ${{ annotation }}: ${{ join(completed, ",") }}

- id: result
  let:
    completions: '${{ fromPairs(map(names, let name = #; [name, count(completed, # startsWith name + "/")])) }}'
    unfinished: ${{ self.spec.workloads | filter(completions[#.name] < (.count ?? 1)) | map(.name) }}
    failed: ${{ objects | filter(.failed) | map(.title) }}
    # What has failed will never start, and is reported once the Benchmark runs.
    starting: >-
      ${{ concat(objects | filter(.isWorkload && !.hasPods && !.complete && !.failed) | map(.title),
                 pods | filter(.status.phase not in ["Running", "Succeeded", "Failed"]) | map("Pod " + .metadata.name)) }}
