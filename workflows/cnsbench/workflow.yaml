apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: cnsbench
  annotations:
    # What the library's workloads create and a Benchmark's operations delete, for flowd rbac.
    flowd.dev/kinds: ConfigMap, Job.batch, PersistentVolumeClaim, Pod, Service, StatefulSet.apps, VolumeSnapshot.snapshot.storage.k8s.io
spec:
  description: Runs each Benchmark's storage workloads, and its snapshots, deletes and scaling on timers.
  params:
    libraryNamespace: {default: cnsbench-library, description: "Namespace of the workloads, parsers and scale scripts."}
    collector:
      default: http://cnsbench-output-collector.cnsbench-system.svc.cluster.local:8888
      description: Base URL of the three default outputs.
    reportSeconds: {default: 5, description: Longest time that an output may take to answer a report.}
    utilityImage: {default: "cnsbench/utility:latest", description: "Image of the sync and output containers, and of parsers that name none."}
    helperUser: {default: 65532, description: "User ID of those containers beside a workload that is not root and names no user. 0 names none."}
    scaleImage: {default: cnsbench/kubectl-container, description: Image that runs scale scripts.}

  imports: [./spec.yaml, ./objects/objects.yaml]

  triggers:
    - watch: {apiVersion: cnsbench.example.com/v1alpha1, kind: Benchmark}

    - id: constant
      for: rate in filter(self.spec.rates, .constantRateSpec != nil)
      if: &running >-
        ${{ self.status.state == "Running" &&
            (self.status.targetCompletionTime == nil || !reached(self.status.targetCompletionTime)) }}
      cron:
        every: ${{ rate.constantRateSpec.interval }}s
        missed: skip
      steps:
        - uses: ./lifecycle/tick.yaml
          with:
            rateName: ${{ rate.name }}
            value: ${{ tick.number }}
            shortestInterval: ${{ rate.constantRateSpec.interval }}

    - id: wave
      for: rate in wavesOf(self.spec.rates)
      if: *running
      cron:
        every: "${{ (tick.number - 1) % (2 * rate.height) < rate.height ? rate.incInterval : rate.decInterval }}s"
        missed: skip
      steps:
        - uses: ./lifecycle/tick.yaml
          with:
            rateName: ${{ rate.name }}
            value: ${{ rate.max - abs(tick.number % (2 * rate.height) - rate.height) }}
            shortestInterval: ${{ min(rate.incInterval, rate.decInterval) }}

  # Until the Benchmark is complete every run ends in a wait or a failure, which this condition then shows.
  readyCondition: {type: Complete, reason: Complete}

  steps:
    # The CRD refuses a status that lacks any of these.
    - if: ${{ self.status.startTimeUnix == nil }}
      uses: set-status
      with:
        fields:
          state: ${{ self.status.state ?? "" }}
          startTimeUnix: ${{ date(self.metadata.creationTimestamp).Unix() }}
          initCompletionTimeUnix: 0
          completionTimeUnix: 0
          numCompletedObjs: 0
          runningRates: 0
          runningWorkloads: 0
        conditions: [{type: Complete, status: false, reason: Starting}]

    - if: ${{ self.status.state != "Complete" }}
      steps:
        - let:
            timeIsUp: ${{ self.status.targetCompletionTime != nil && reached(self.status.targetCompletionTime) }}

        - if: ${{ !timeIsUp }}
          uses: ./lifecycle/check-spec.yaml

        - id: start
          if: ${{ self.status.state == "" }}
          uses: ./lifecycle/start.yaml

        - id: observe
          uses: ./lifecycle/observe.yaml
        - let:
            seen: ${{ steps.observe }}

        - if: ${{ self.status.state == "Initializing" }}
          uses: ./lifecycle/initialize.yaml
          with: {starting: "${{ seen.starting }}"}

        - let:
            timed: ${{ self.status.targetCompletionTime != nil }}
            finished: >-
              ${{ self.status.state == "Running" && (timed ? reached(self.status.targetCompletionTime) : isEmpty(seen.unfinished)) }}

        - id: complete
          if: ${{ finished }}
          once: true
          uses: ./lifecycle/complete.yaml
          with: {instances: "${{ sum(values(seen.completions)) }}"}

        - id: run
          if: ${{ !finished }}
          uses: ./lifecycle/run.yaml
          with: {seen: "${{ seen }}", timed: "${{ timed }}"}
