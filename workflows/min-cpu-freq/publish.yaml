description: Asks vCenter for the slowest host, and publishes the answer.
steps:
  - id: zones
    if: ${{ isEmpty(params.clusters) }}
    uses: ./zones.yaml

  - id: vcenter
    uses: ./vcenter.yaml

  - id: minimum
    uses: compute-min-freq
    with:
      vsphere:
        $merge: ${{ steps.vcenter.connection }}
        clusters: ${{ steps.zones.clusters ?? params.clusters }}

  - uses: apply-object
    with:
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${{ params.name }}
          namespace: '${{ params.publishNamespace != "" ? params.publishNamespace : params.namespace }}'
        data:
          mhz: ${{ string(steps.minimum.mhz) }}
          slowest: ${{ steps.minimum.slowest }}
          hosts: ${{ string(steps.minimum.hosts) }}
