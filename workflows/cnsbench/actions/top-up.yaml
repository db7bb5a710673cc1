# Top up instances: starts one more instance of an entry `workload` for each of its `completions`.
- let:
    count: ${{ workload.count ?? 1 }}
    timeLeft: ${{ max(date(self.status.targetCompletionTime) - now(), duration("1s")) }}

- id: instance
  for: number in count..(count + completions - 1)
  once: true
  timeout: ${{ timeLeft }}
  steps:
    - id: render
      uses: ./workload.yaml
      with: {workload: "${{ workload }}", numbers: ["${{ number }}"], onlyDuplicates: true}
    - id: create
      uses: ../objects/create-all.yaml
      with: {objects: "${{ steps.render.result.objects }}"}
    - uses: ../lifecycle/report.yaml
      with: {to: metrics, bodies: "${{ steps.create.result.metrics }}", seconds: "${{ params.reportSeconds }}"}
