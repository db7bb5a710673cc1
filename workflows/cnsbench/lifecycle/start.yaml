description: Creates the volumes and workloads that have no rate. Nothing is created until all of it has been rendered and checked.
steps:
  # Those with a rate are rendered too, so that a mistake shows now and not at the first tick.
  - id: workloads
    for: workload in self.spec.workloads
    uses: ../actions/workload.yaml
    with:
      workload: ${{ workload }}
      numbers: ${{ 0..(countOf(workload) - 1) }}

  - let:
      wanted:
        - $for: volume in self.spec.volumes
          $if: ${{ isEmpty(volume.rateName) }}
          $value: ${{ claimsOf(self, volume, 0) }}
        - $for: i, workload in self.spec.workloads
          $if: ${{ isEmpty(workload.rateName) }}
          $value: ${{ steps.workloads[i].objects }}

  - id: checked
    uses: ../objects/check-names.yaml
    with: {objects: "${{ flatten(wanted) }}"}

  # With a once for each object, one that the server refuses is tried again when it is mended, and the others stay.
  - id: create
    for: object in steps.checked.distinct
    once: true
    uses: ../objects/create.yaml
    with: {object: "${{ object }}"}

  - let:
      metrics: ${{ flatten(map(steps.create, .metrics ?? [])) }}

  # The state is written before the first report goes out. Later runs then skip this file, and do not wait for the answers.
  - id: started
    once: true
    steps:
      - uses: set-status
        with:
          fields: {state: Initializing}
      - uses: ./report.yaml
        with: {to: metrics, bodies: "${{ metrics }}", seconds: "${{ params.reportSeconds }}"}
