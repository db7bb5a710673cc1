description: Ends the Benchmark. The status is written before the report goes out.
inputs:
  instances: {description: How many are complete.}
steps:
  - let:
      ended: ${{ now() }}

  - uses: set-status
    with:
      fields:
        state: Complete
        completionTime: ${{ string(ended) }}
        completionTimeUnix: ${{ ended.Unix() }}
        numCompletedObjs: ${{ instances }}
      conditions: [{type: Complete, status: true}]

  - uses: ./report.yaml
    with:
      to: metadata
      seconds: ${{ params.reportSeconds }}
      bodies:
        - name: ${{ self.metadata.name }}
          spec: ${{ self.spec ?? {} }}
          startTime: ${{ date(self.metadata.creationTimestamp).Unix() }}
          initCompletionTime: ${{ self.status.initCompletionTimeUnix }}
          completionTime: ${{ ended.Unix() }}
