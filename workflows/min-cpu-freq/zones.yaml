# Gives `clusters`, the IDs that the availability zones name.
- id: all
  uses: list-objects
  with: {apiVersion: topology.tanzu.vmware.com/v1alpha1, kind: AvailabilityZone}

- if: ${{ len(steps.all) == 0 }}
  uses: fail
  with: {reason: NoZones, message: no availability zones}

# The older single field counts only where the list is empty.
- id: clusters
  uses: render-template
  with:
    template: >-
      ${{ steps.all
      | map(len(.spec.clusterComputeResourceMoIDs) > 0 ? .spec.clusterComputeResourceMoIDs : .spec.clusterComputeResourceMoId)
      | flatten() | filter(# not in [nil, ""]) }}

- if: ${{ len(steps.clusters) == 0 }}
  uses: fail
  with: {reason: NoClusters, message: no availability zone names a cluster}
