# Snapshot: takes one of each PVC that the snapshotSpec `spec` of the operation `name` picks. Gives result.metrics.
- let:
    workloadName: ${{ spec.workloadName ?? "" }}
    volumeName: ${{ spec.volumeName ?? "" }}

- if: ${{ workloadName == "" && volumeName == "" }}
  uses: fail
  with:
    reason: SnapshotFailed
    message: spec.controlOperations[${{ name }}] needs a workloadName or a volumeName

- id: snapshots
  reason: SnapshotFailed
  uses: snapshot-pvcs
  with:
    selector:
      matchLabels: '${{ workloadName != "" ? {workloadname: workloadName} : {volumename: volumeName} }}'
    className: ${{ spec.snapshotClass }}
    prefix: ${{ self.metadata.name }}-snapshot
    labels: {workloadname: "${{ name }}"}

- id: result
  let:
    metrics:
      - {$for: snapshot in steps.snapshots, type: createObj, kind: VolumeSnapshot, name: "${{ snapshot.metadata.name }}"}
