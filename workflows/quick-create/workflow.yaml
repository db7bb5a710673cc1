apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: quick-create
  annotations:
    # The kinds that steps name only at run time, for flowd rbac.
    flowd.dev/kinds: >-
      Cluster.cluster.x-k8s.io, MachineDeployment.cluster.x-k8s.io, ClusterResourceSet.addons.cluster.x-k8s.io,
      OCICluster.infrastructure.cluster.x-k8s.io, OCIMachineTemplate.infrastructure.cluster.x-k8s.io,
      OCNEControlPlane.controlplane.cluster.x-k8s.io, OCNEConfigTemplate.bootstrap.cluster.x-k8s.io
spec:
  description: Expands each OCNEOCIQuickCreate into the Cluster API objects of a cluster on Oracle Cloud, and then deletes it.
  params:
    ociURL:
      default: https://iaas.{region}.oraclecloud.com
      description: Base URL of OCI's networking API. {region} stands for the cluster's region.
    metadataURL:
      default: ""
      description: The metadata service, for instance principals. The default is that of the OCI instance that flowd runs on.
    federationURL:
      default: ""
      description: The server that gives an instance principal its token. The default is that of the instance's region.
    workloadURL:
      default: ""
      description: OKE's token service, for identities of type Workload with an existing VCN.
    workloadSecret:
      default: ""
      description: NAMESPACE/NAME of the Secret with the token and ca.crt of the ServiceAccount that asks OCI for such identities.
  imports: [./inputs/mistakes.yaml]
  triggers:
    - watch: {apiVersion: clusters.verrazzano.io/v1alpha1, kind: OCNEOCIQuickCreate}
  steps:
    # The original controller's finalizer, so that either can release the other's subjects.
    - uses: set-finalizer
      with: {finalizer: verrazzano.io/oci-ocne-cluster}

    - if: ${{ self.status.phase != "Complete" }}
      steps:
        - let:
            isNew: ${{ isEmpty(self.status.phase) }}
            mistakes: "${{ isNew ? mistakesIn(self) : [] }}"

        - id: check
          if: ${{ !isEmpty(mistakes) }}
          uses: fail
          with:
            reason: InvalidSpec
            message: ${{ join(mistakes, "; ") }}

        - id: identity
          uses: ./inputs/identity.yaml

        - id: release
          uses: ./inputs/release.yaml

        - id: registry
          uses: ./inputs/registry.yaml

        - id: versions
          uses: ./inputs/versions.yaml

        - let:
            settings:
              apiVersions: ${{ steps.versions }}
              principal: ${{ steps.identity.principal }}
              region: "${{ isEmpty(self.spec.oci.region) ? steps.identity.region : self.spec.oci.region }}"
              release: ${{ steps.release }}
              registry: ${{ steps.registry }}
              podCIDR: ${{ self.spec.kubernetes.clusterNetwork.podCIDR ?? "10.244.0.0/16" }}
              serviceCIDR: ${{ self.spec.kubernetes.clusterNetwork.serviceCIDR ?? "10.96.0.0/16" }}

        - if: ${{ isNew }}
          steps:
            - id: existingVCN
              if: ${{ !self.spec.oci.network.createVCN }}
              uses: ./inputs/subnets.yaml
              with: {principal: "${{ settings.principal }}", region: "${{ settings.region }}"}
            - id: cluster
              uses: ./create-cluster.yaml
              with: {settings: "${{ settings }}", ociSubnets: "${{ steps.existingVCN.subnets }}"}
            - uses: set-status
              with: {fields: {phase: Provisioning}}

        - id: network
          uses: ./await-network.yaml

        - id: addons
          uses: ./create-addons.yaml
          with: {settings: "${{ settings }}", vcn: "${{ steps.network.vcn }}"}

        - id: nodes
          if: ${{ isEmpty(self.spec.oci.workers) }}
          uses: ./open-nodes.yaml

        - uses: set-status
          with: {fields: {phase: Complete}}

    # All that was made is kept, so only the subject goes.
    - uses: delete-object
