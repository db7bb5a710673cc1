# Gives `objects`: an OCIMachineTemplate for the control plane and for each pool, and a MachineDeployment for each pool.
- let:
    oci: ${{ self.spec.oci }}
    nodes:
      - $merge: ${{ oci.controlPlane }}
        name: ${{ self.metadata.name }}-control-plane
      - $for: pool in oci.workers
        $merge: ${{ pool }}
        labels:
          verrazzano.io/node-pool: ${{ pool.name }}

- id: objects
  uses: render-template
  with:
    template:
      - $for: node in nodes
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: OCIMachineTemplate
        metadata:
          name: ${{ node.name }}
          labels: ${{ node.labels ?? omit }}
        spec:
          template:
            spec:
              compartmentId: ${{ oci.compartment }}
              imageId: ${{ oci.imageId }}
              shape: ${{ node.shape }}
              bootVolumeSizeInGBs: "${{ node.bootVolumeGbs != nil ? string(node.bootVolumeGbs) : omit }}"
              metadata:
                $if: ${{ (oci.sshPublicKey ?? "") != "" }}
                ssh_authorized_keys: ${{ oci.sshPublicKey }}
              shapeConfig:
                $if: ${{ node.shape contains "Flex" && (node.ocpus != nil || node.memoryGbs != nil) }}
                ocpus: "${{ node.ocpus != nil ? string(node.ocpus) : omit }}"
                memoryInGBs: "${{ node.memoryGbs != nil ? string(node.memoryGbs) : omit }}"

      - $for: pool in oci.workers
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineDeployment
        metadata:
          name: ${{ pool.name }}
          labels:
            verrazzano.io/node-pool: ${{ pool.name }}
        spec:
          clusterName: ${{ self.metadata.name }}
          replicas: ${{ pool.replicas }}
          selector: {}
          template:
            spec:
              clusterName: ${{ self.metadata.name }}
              version: ${{ inputs.release.kubernetes }}
              bootstrap:
                configRef:
                  apiVersion: bootstrap.cluster.x-k8s.io/v1alpha1
                  kind: OCNEConfigTemplate
                  name: ${{ self.metadata.name }}
              infrastructureRef:
                apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
                kind: OCIMachineTemplate
                name: ${{ pool.name }}
