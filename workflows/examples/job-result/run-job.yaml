# Runs a program in a Job, and gives what it has written to /dev/termination-log. Use it under once, or in a tick.
inputs:
  name: {description: Name of the Job.}
  image: {description: Image that has the program.}
  command: {description: The program and its arguments.}
  input: {description: 'Any value. The program gets it as JSON, in $INPUT.'}
steps:
  - id: run
    steps:
      - id: job
        uses: apply-object
        with:
          object:
            apiVersion: batch/v1
            kind: Job
            metadata: {name: "${{ name }}"}
            spec:
              backoffLimit: 2
              activeDeadlineSeconds: 600
              template:
                spec:
                  restartPolicy: Never
                  automountServiceAccountToken: false
                  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
                  containers:
                    - name: program
                      image: ${{ image }}
                      # The kubelet would expand $(NAME) in both of these, and reads $$ as $.
                      command: ${{ map(command, replace(#, "$", "$$")) }}
                      env: [{name: INPUT, value: '${{ replace(toJSON(input), "$", "$$") }}'}]
                      terminationMessagePolicy: FallbackToLogsOnError
                      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      - id: ended
        uses: wait-for-condition
        with:
          apiVersion: batch/v1
          kind: Job
          name: ${{ name }}
          until: ${{ ready(object) || condition(object, "Failed").status == "True" }}
      - let:
          ofJob: batch.kubernetes.io/controller-uid=${{ steps.job.metadata.uid }}
      - if: ${{ !ready(steps.ended) }}
        steps:
          - id: tries
            uses: list-objects
            with: {apiVersion: v1, kind: Pod, selector: "${{ ofJob }}"}
          - uses: fail
            with:
              reason: JobFailed
              message: >-
                The Job ${{ name }} failed:
                ${{ last(steps.tries).status.containerStatuses[0].state.terminated.message ?? condition(steps.ended, "Failed").message ?? "" }}
      # flowd may hear of the Job's end before it hears of its Pod's.
      - id: pods
        timeout: 1m
        uses: wait-for-condition
        with: {apiVersion: v1, kind: Pod, selector: "${{ ofJob }}", until: "${{ any(objects, .status.phase == 'Succeeded') }}"}
      - id: written
        let:
          text: ${{ find(steps.pods, .status.phase == "Succeeded").status.containerStatuses[0].state.terminated.message }}
    finally:
      - if: ${{ steps.job != nil }}
        uses: delete-object
        with: {apiVersion: batch/v1, kind: Job, name: "${{ name }}"}
outputs:
  result: ${{ fromJSON(steps.run.written.text) }}
