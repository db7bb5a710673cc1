description: Finds the version in which each of Cluster API's own kinds is served.
steps:
  - let:
      kinds:
        - {group: cluster.x-k8s.io, kind: Cluster}
        - {group: cluster.x-k8s.io, kind: MachineDeployment}
        - {group: addons.cluster.x-k8s.io, kind: ClusterResourceSet}

  - id: served
    for: wanted in kinds
    uses: find-version
    with: {group: "${{ wanted.group }}", kind: "${{ wanted.kind }}", versions: [v1beta2, v1beta1], optional: true}

  - for: i, wanted in kinds
    if: ${{ steps.served[i] == nil }}
    uses: fail
    with: {reason: MissingInput, message: "The server has neither v1beta2 nor v1beta1 of ${{ wanted.kind }}.${{ wanted.group }}"}
outputs:
  # Each is an apiVersion.
  cluster: ${{ steps.served[0] }}
  machineDeployment: ${{ steps.served[1] }}
  resourceSet: ${{ steps.served[2] }}
