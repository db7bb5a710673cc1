description: The Cluster, and the OCICluster that is its infrastructure.
imports: [./new-vcn.yaml, ./existing-vcn.yaml, ./references.yaml]
functions:
  cluster(self, settings):
    $let:
      version: ${{ settings.apiVersions.cluster }}
      controlPlane:
        apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
        kind: OCNEControlPlane
        name: ${{ self.metadata.name }}-control-plane
        namespace: ${{ self.metadata.namespace }}
      infrastructure:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: OCICluster
        name: ${{ self.metadata.name }}
        namespace: ${{ self.metadata.namespace }}
    apiVersion: ${{ version }}
    kind: Cluster
    metadata: ${{ clusterMetadata(self) }}
    spec:
      clusterNetwork:
        pods: {cidrBlocks: ["${{ settings.podCIDR }}"]}
        services: {cidrBlocks: ["${{ settings.serviceCIDR }}"]}
        serviceDomain: cluster.local
      controlPlaneRef: ${{ reference(version, controlPlane) }}
      infrastructureRef: ${{ reference(version, infrastructure) }}

  ociCluster(self, ociSubnets):
    $let:
      oci: ${{ self.spec.oci }}
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
    kind: OCICluster
    metadata: ${{ clusterMetadata(self) }}
    spec:
      identityRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: OCIClusterIdentity
        name: ${{ self.spec.identityRef.name }}
        namespace: ${{ self.spec.identityRef.namespace }}
      compartmentId: ${{ oci.compartment }}
      region: "${{ isEmpty(oci.region) ? omit : oci.region }}"
      networkSpec: "${{ oci.network.createVCN ? newVCN(self.metadata.name) : existingVCN(oci.network, ociSubnets) }}"

  clusterMetadata(self):
    name: ${{ self.metadata.name }}
    labels:
      cluster.x-k8s.io/cluster-name: ${{ self.metadata.name }}
