description: Takes a snapshot of each PVC that the snapshotSpec picks.
inputs:
  operation: {description: An entry of spec.controlOperations.}
steps:
  - let:
      spec: ${{ operation.snapshotSpec }}

  - if: ${{ isEmpty(spec.workloadName) && isEmpty(spec.volumeName) }}
    uses: fail
    with:
      reason: SnapshotFailed
      message: spec.controlOperations[${{ operation.name }}] needs a workloadName or a volumeName

  - id: snapshots
    reason: SnapshotFailed
    uses: snapshot-pvcs
    with:
      selector:
        matchLabels: '${{ isEmpty(spec.workloadName) ? {volumename: spec.volumeName} : {workloadname: spec.workloadName} }}'
      className: ${{ spec.snapshotClass }}
      prefix: ${{ self.metadata.name }}-snapshot
      labels: {workloadname: "${{ operation.name }}"}
outputs:
  metrics:
    - {$for: snapshot in steps.snapshots, type: createObj, kind: VolumeSnapshot, name: "${{ snapshot.metadata.name }}"}
