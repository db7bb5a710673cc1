description: Reads which vSphere clusters the availability zones name.
functions:
  # The older single field counts only where the list is empty.
  clustersOf(zone): |-
    ${{ isEmpty(zone.spec.clusterComputeResourceMoIDs) ? [zone.spec.clusterComputeResourceMoId] : zone.spec.clusterComputeResourceMoIDs }}
steps:
  - id: all
    uses: list-objects
    with: {apiVersion: topology.tanzu.vmware.com/v1alpha1, kind: AvailabilityZone}

  - if: ${{ isEmpty(steps.all) }}
    uses: fail
    with: {reason: NoZones, message: no availability zones}

  - let:
      ids: ${{ steps.all | map(clustersOf(#)) | flatten() | filter(!isEmpty(#)) }}

  - if: ${{ isEmpty(ids) }}
    uses: fail
    with: {reason: NoClusters, message: no availability zone names a cluster}
outputs:
  clusters: ${{ ids }}
