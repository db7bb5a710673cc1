description: Waits until the workloads run, and then starts the clock. The rates follow the state.
inputs:
  starting: {description: The objects that do not run yet.}
steps:
  - reason: Initializing
    uses: wait-for-condition
    with:
      until: ${{ isEmpty(starting) }}
      message: waiting for ${{ join(starting, ", ") }} to run

  # Under once, now() is the clock itself. In a run that is waiting for reports it is the time when that run began.
  - id: running
    once: true
    steps:
      - let:
          began: ${{ now() }}

      - uses: set-status
        with:
          fields:
            state: Running
            initCompletionTime: ${{ string(began) }}
            initCompletionTimeUnix: ${{ began.Unix() }}
            runningRates: ${{ len(self.spec.rates) }}
            targetCompletionTime: '${{ (self.spec.runtime ?? "") == "" ? omit : string(began + duration(self.spec.runtime)) }}'

      # This also writes the status now, even if a report is still waiting for its answer.
      - uses: emit-event
        with: {reason: Running, message: The workloads have started.}
