description: Starts one more instance of a workload for each that has completed.
inputs:
  workload: {description: An entry of spec.workloads.}
  completions: {description: How many of its instances are complete.}
steps:
  - let:
      count: ${{ countOf(workload) }}
      timeLeft: ${{ max(date(self.status.targetCompletionTime) - now(), duration("1s")) }}

  - id: instance
    for: number in count..(count + completions - 1)
    once: true
    timeout: ${{ timeLeft }}
    steps:
      - id: rendered
        uses: ./workload.yaml
        with: {workload: "${{ workload }}", numbers: ["${{ number }}"], onlyDuplicates: true}
      - id: create
        uses: ../objects/create-all.yaml
        with: {objects: "${{ steps.rendered.objects }}"}
      - id: report
        uses: ../lifecycle/report.yaml
        with: {to: metrics, bodies: "${{ steps.create.metrics }}", seconds: "${{ params.reportSeconds }}"}
