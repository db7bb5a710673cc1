# One tick of the rate `rateName`, with its `value`. An action that fails is reported as an event, and the rest go on.
- id: volumes
  for: volume in self.spec.volumes
  if: ${{ volume.rateName == rateName }}
  onError: continue
  timeout: 1m
  steps:
    - id: render
      uses: ../actions/volumes.yaml
      with: {volume: "${{ volume }}", first: "${{ (tick.number - 1) * (volume.count ?? 1) }}"}
    - id: create
      uses: ../objects/create-all.yaml
      with: {objects: "${{ steps.render.result.objects }}"}

- id: workloads
  for: workload in self.spec.workloads
  if: ${{ workload.rateName == rateName }}
  onError: continue
  timeout: 1m
  steps:
    - id: render
      uses: ../actions/workload.yaml
      with:
        workload: ${{ workload }}
        numbers: ${{ let count = workload.count ?? 1; ((tick.number - 1) * count)..(tick.number * count - 1) }}
        onlyDuplicates: false
    - id: create
      uses: ../objects/create-all.yaml
      with: {objects: "${{ steps.render.result.objects }}"}

- id: operations
  for: operation in self.spec.controlOperations
  if: ${{ operation.rateName == rateName }}
  onError: continue
  timeout: 1m
  steps:
    - let:
        selector: ${{ operation.deleteSpec.selector }}
        action: >-
          ${{ (operation.snapshotSpec.snapshotClass ?? "") != "" ? "snapshot"
            : len(selector.matchLabels) + len(selector.matchExpressions) > 0 ? "delete"
            : (operation.scaleSpec.objName ?? "") != "" ? "scale" : "none" }}
    - id: snapshot
      if: ${{ action == "snapshot" }}
      uses: ../actions/snapshot.yaml
      with: {name: "${{ operation.name }}", spec: "${{ operation.snapshotSpec }}"}
    - if: ${{ action == "delete" }}
      uses: ../actions/delete.yaml
      with: {spec: "${{ operation.deleteSpec }}"}
    - id: scale
      if: ${{ action == "scale" }}
      uses: ../actions/scale.yaml
      with: {name: "${{ operation.name }}", spec: "${{ operation.scaleSpec }}", replicas: "${{ value }}"}

# Reports come last and end by the next tick, so an output that hangs delays nothing.
- let:
    fired: {type: rateFired, rateName: "${{ rateName }}", "n": "${{ string(value) }}"}
    created:
      - ${{ map(concat(steps.volumes, steps.workloads), .create.result.metrics) }}
      - ${{ map(steps.operations, .snapshot.result.metrics ?? .scale.clone.result.metrics ?? []) }}
- uses: ./report.yaml
  with:
    to: metrics
    bodies: ${{ flatten([fired, created]) }}
    seconds: ${{ min(params.reportSeconds, shortestInterval) }}
