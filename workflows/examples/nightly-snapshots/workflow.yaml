# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: nightly-snapshots
spec:
  description: Stops a database each night, snapshots its volumes, and starts it again whatever happens.
  params:
    schedule: {default: 30 2 * * *, description: When to begin.}
    timeZone: {default: Europe/Berlin, description: An IANA name.}
    keep: {default: 7, description: How many snapshots of each volume to keep.}
    className: {default: "", description: The VolumeSnapshotClass. Empty means the cluster's default.}
    downtime: {default: 15m, description: The longest that the database may be stopped.}
  functions:
    # Labels serve only where there are no templates: another StatefulSet's claims may have the same.
    isClaimOf(set, claim): >-
      ${{ let templates = set.spec.volumeClaimTemplates;
        any(set.spec.template.spec.volumes, .persistentVolumeClaim.claimName == claim.metadata.name) ||
        any(templates, claim.metadata.name matches "^" + .metadata.name + "-" + set.metadata.name + "-[0-9]+$") ||
        isEmpty(templates) && selects(set.spec.selector, claim.metadata.labels) }}
  triggers:
    - watch: {apiVersion: apps/v1, kind: StatefulSet, selector: example.com/snapshots=nightly}
    - id: nightly
      cron:
        schedule: ${{ params.schedule }}
        timeZone: ${{ params.timeZone }}
        missed: skip # Making up for a missed night would stop the database by day.
      steps:
        - if: ${{ self.spec.persistentVolumeClaimRetentionPolicy.whenScaled == "Delete" }}
          uses: fail
          with: {reason: WouldLoseData, message: Scaling this StatefulSet down would delete its volumes.}
        - id: volumes
          uses: list-objects
          with: {apiVersion: v1, kind: PersistentVolumeClaim, where: "${{ isClaimOf(self, object) }}"}
        - if: ${{ isEmpty(steps.volumes) }}
          uses: fail
          with: {reason: NoVolumes, message: The StatefulSet has no PersistentVolumeClaim.}
        - id: quiesced
          timeout: ${{ params.downtime }}
          steps:
            - id: stop
              uses: scale
              with: {replicas: 0}
            - uses: wait-for-condition
              with:
                apiVersion: v1
                kind: Pod
                selector: ${{ self.spec.selector }}
                where: ${{ !any(object.metadata.ownerReferences, .controller == true && .uid != self.metadata.uid) }}
                gone: true
            - id: snapshots
              for: volume in steps.volumes
              uses: snapshot-pvcs
              with:
                name: ${{ volume.metadata.name }}
                className: ${{ params.className }}
                prefix: nightly
                keepLast: ${{ params.keep - 1 }} # Tonight's is not counted.
            # A snapshot's contents are fixed once it has a creationTime. Its upload may take much longer.
            - for: snapshot in flatten(steps.snapshots)
              uses: wait-for-condition
              with:
                apiVersion: snapshot.storage.k8s.io/v1
                kind: VolumeSnapshot
                name: ${{ snapshot.metadata.name }}
                until: ${{ object.status.creationTime != nil }}
                message: The storage has not cut ${{ snapshot.metadata.name }}.
          finally:
            - for: target in steps.stop
              uses: scale
              with: {replicas: "${{ target.previous }}"}
