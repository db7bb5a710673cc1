# Gives `objects`: the Cluster, and the OCICluster with this networkSpec.
- let:
    name: ${{ self.metadata.name }}
    namespace: ${{ self.metadata.namespace }}
    metadata:
      name: ${{ name }}
      labels:
        cluster.x-k8s.io/cluster-name: ${{ name }}

- id: objects
  uses: render-template
  with:
    template:
      - apiVersion: cluster.x-k8s.io/v1beta1
        kind: Cluster
        metadata: ${{ metadata }}
        spec:
          clusterNetwork:
            pods: {cidrBlocks: ["${{ inputs.podCIDR }}"]}
            services: {cidrBlocks: ["${{ inputs.serviceCIDR }}"]}
            serviceDomain: cluster.local
          controlPlaneRef:
            apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
            kind: OCNEControlPlane
            name: ${{ name }}-control-plane
            namespace: ${{ namespace }}
          infrastructureRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: OCICluster
            name: ${{ name }}
            namespace: ${{ namespace }}

      - apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: OCICluster
        metadata: ${{ metadata }}
        spec:
          identityRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: OCIClusterIdentity
            name: ${{ self.spec.identityRef.name }}
            namespace: ${{ self.spec.identityRef.namespace }}
          compartmentId: ${{ self.spec.oci.compartment }}
          region: '${{ (self.spec.oci.region ?? "") != "" ? self.spec.oci.region : omit }}'
          networkSpec: ${{ networkSpec }}
