# Create volumes: gives result.objects, the PVCs of an entry `volume`, numbered from `first`.
- let:
    count: ${{ volume.count ?? 1 }}
    numbered: ${{ count > 1 || (volume.rateName ?? "") != "" }}

- id: result
  let:
    objects:
      - $for: number in first..(first + count - 1)
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: '${{ numbered ? volume.name + "-" + string(number) : volume.name }}'
          namespace: ${{ self.metadata.namespace }}
          labels: {volumename: "${{ volume.name }}"}
        spec: ${{ volume.spec }}
