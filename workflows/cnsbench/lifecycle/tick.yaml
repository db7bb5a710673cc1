description: One tick of a rate. An action that fails is reported as an event, and the rest go on.
inputs:
  rateName: {description: The rate.}
  value: {description: Its value at this tick.}
  shortestInterval: {description: The fewest seconds between two of its ticks.}
steps:
  - id: volumes
    for: volume in self.spec.volumes
    if: ${{ volume.rateName == rateName }}
    onError: continue
    timeout: 1m
    steps:
      - let:
          claims: ${{ claimsOf(self, volume, (tick.number - 1) * countOf(volume)) }}
      - id: create
        uses: ../objects/create-all.yaml
        with: {objects: "${{ claims }}"}

  - id: workloads
    for: workload in self.spec.workloads
    if: ${{ workload.rateName == rateName }}
    onError: continue
    timeout: 1m
    steps:
      - id: rendered
        uses: ../actions/workload.yaml
        with:
          workload: ${{ workload }}
          numbers: ${{ ((tick.number - 1) * countOf(workload))..(tick.number * countOf(workload) - 1) }}
      - id: create
        uses: ../objects/create-all.yaml
        with: {objects: "${{ steps.rendered.objects }}"}

  - id: operations
    for: operation in self.spec.controlOperations
    if: ${{ operation.rateName == rateName }}
    onError: continue
    timeout: 1m
    steps:
      - let:
          action: ${{ actionOf(operation) }}
      - id: snapshot
        if: ${{ action == "snapshot" }}
        uses: ../actions/snapshot.yaml
        with: {operation: "${{ operation }}"}
      - if: ${{ action == "delete" }}
        uses: ../actions/delete.yaml
        with: {spec: "${{ operation.deleteSpec }}"}
      - id: scale
        if: ${{ action == "scale" }}
        uses: ../actions/scale.yaml
        with: {operation: "${{ operation }}", replicas: "${{ value }}"}

  # Reports come last and end by the next tick, so an output that hangs delays nothing.
  - let:
      fired: {type: rateFired, rateName: "${{ rateName }}", "n": "${{ string(value) }}"}
      created:
        - ${{ map(concat(steps.volumes, steps.workloads), .create.metrics ?? []) }}
        - ${{ map(steps.operations, .snapshot.metrics ?? .scale.metrics ?? []) }}
  - uses: ./report.yaml
    with:
      to: metrics
      bodies: ${{ flatten([fired, created]) }}
      seconds: ${{ min(params.reportSeconds, shortestInterval) }}
