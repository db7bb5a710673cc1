description: Keeps a running Benchmark going, and says what it waits for.
inputs:
  seen: {description: The outputs of observe.yaml.}
  timed: {description: Whether it ends at a time.}
steps:
  - id: scalePods
    uses: list-objects
    with:
      apiVersion: v1
      kind: Pod
      selector: app=scale-pod
      where: ${{ ownedBy(self, object) }}

  - for: pod in steps.scalePods
    if: ${{ pod.status.phase == "Succeeded" }}
    uses: delete-object
    with: {apiVersion: v1, kind: Pod, name: "${{ pod.metadata.name }}"}

  - for: pod in steps.scalePods
    if: ${{ pod.status.phase == "Failed" }}
    uses: emit-event
    with:
      type: Warning
      reason: ScaleFailed
      message: Pod ${{ pod.metadata.name }} failed, and is kept for its log

  - id: topUp
    for: workload in self.spec.workloads
    if: ${{ timed && isEmpty(workload.rateName) }}
    uses: ../actions/top-up.yaml
    with: {workload: "${{ workload }}", completions: "${{ seen.completions[workload.name] }}"}

  - if: ${{ !isEmpty(seen.failed) }}
    uses: fail
    with:
      reason: WorkloadFailed
      message: ${{ join(seen.failed, ", ") }} failed, and will not be replaced

  - reason: '${{ any(steps.scalePods, .status.phase == "Failed") ? "ScaleFailed" : "Running" }}'
    uses: wait-for-condition
    with:
      until: ${{ self.status.state == "Complete" }}
      message: '${{ timed ? "running until " + self.status.targetCompletionTime : "running until the end of " + join(seen.unfinished, ", ") }}'
