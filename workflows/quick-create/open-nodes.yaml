description: Lets ordinary Pods and load balancers use the control plane's Nodes, for a cluster that has no others.
steps:
  - let:
      kubeconfig: ${{ self.metadata.name }}-kubeconfig
      replicas: ${{ self.spec.oci.controlPlane.replicas }}
      taints: [node-role.kubernetes.io/control-plane, node-role.kubernetes.io/master]
      role: node-role.kubernetes.io/control-plane
      label: node.kubernetes.io/exclude-from-external-load-balancers

  - uses: emit-event
    with:
      reason: WaitingForNodes
      message: Waiting for the kubeconfig in Secret ${{ kubeconfig }}, and for ${{ replicas }} of that cluster's Nodes

  - reason: OpenNodesFailed
    cluster:
      secret: {name: "${{ kubeconfig }}", key: value}
    steps:
      - id: nodes
        uses: list-objects
        with: {apiVersion: v1, kind: Node}

      - id: open
        for: node in steps.nodes
        uses: patch-object
        with:
          apiVersion: v1
          kind: Node
          name: ${{ node.metadata.name }}
          # The patch replaces the whole list, so it is only for the taints that it was worked out from.
          where: ${{ object.spec.taints == node.spec.taints }}
          mergePatch:
            metadata:
              $if: ${{ label in node.metadata.labels }}
              labels:
                ${{ label }}: ${{ null }}
            spec:
              $if: ${{ any(node.spec.taints, .key in taints) }}
              taints: ${{ filter(node.spec.taints, .key not in taints) }}

      # kubeadm registers a Node first. Later, in one write, it gives it its role and all that is removed here.
      - id: opened
        reason: WaitingForNodes
        uses: wait-for-condition
        with:
          apiVersion: v1
          kind: Node
          until: >-
            ${{ count(objects, role in .metadata.labels) >= replicas &&
                all(objects, label not in .metadata.labels && none(.spec.taints, .key in taints)) }}
          message: the workload cluster has ${{ count(objects, role in .metadata.labels) }} of its ${{ replicas }} Nodes
