# Creates the volumes and workloads that have no rate. Nothing is created until all of it has been rendered and checked.
- id: volumes
  for: volume in self.spec.volumes
  if: ${{ (volume.rateName ?? "") == "" }}
  uses: ../actions/volumes.yaml
  with: {volume: "${{ volume }}", first: 0}

# Those with a rate are rendered too, so that a mistake shows now and not at the first tick.
- id: workloads
  for: workload in self.spec.workloads
  uses: ../actions/workload.yaml
  with:
    workload: ${{ workload }}
    numbers: ${{ 0..((workload.count ?? 1) - 1) }}
    onlyDuplicates: false

- id: plan
  uses: ../objects/plan.yaml
  with:
    objects: >-
      ${{ concat(steps.volumes, filter(steps.workloads, (self.spec.workloads[#index].rateName ?? "") == ""))
          | map(.result.objects) | flatten() }}

# With a once for each object, one that the server refuses is tried again when it is mended, and the others stay.
- id: create
  for: object in steps.plan.result.objects
  once: true
  uses: ../objects/create.yaml
  with: {object: "${{ object }}"}

- let:
    metrics: ${{ flatten(map(steps.create, .result.metrics)) }}

# The state is written before the first report goes out. Later runs then skip this file, and do not wait for the answers.
- id: started
  once: true
  steps:
    - uses: set-status
      with:
        fields: {state: Initializing}
    - uses: ./report.yaml
      with: {to: metrics, bodies: "${{ metrics }}", seconds: "${{ params.reportSeconds }}"}
