description: The shape of the machines, and how many each pool has.
imports: [./references.yaml]
functions:
  # One for the control plane, and one for each pool.
  machineTemplates(self):
    - '${{ machineTemplate({name: self.metadata.name + "-control-plane"}, self.spec.oci.controlPlane, self.spec.oci) }}'
    - $for: pool in self.spec.oci.workers
      $value: ${{ machineTemplate(poolMetadata(pool), pool, self.spec.oci) }}

  # `machines` is the spec's controlPlane, or one of its workers.
  machineTemplate(metadata, machines, oci):
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
    kind: OCIMachineTemplate
    metadata: ${{ metadata }}
    spec:
      template:
        spec:
          compartmentId: ${{ oci.compartment }}
          imageId: ${{ oci.imageId }}
          shape: ${{ machines.shape }}
          bootVolumeSizeInGBs: "${{ machines.bootVolumeGbs != nil ? string(machines.bootVolumeGbs) : omit }}"
          metadata:
            $if: ${{ !isEmpty(oci.sshPublicKey) }}
            ssh_authorized_keys: ${{ oci.sshPublicKey }}
          shapeConfig:
            $if: ${{ machines.shape contains "Flex" && (machines.ocpus != nil || machines.memoryGbs != nil) }}
            ocpus: "${{ machines.ocpus != nil ? string(machines.ocpus) : omit }}"
            memoryInGBs: "${{ machines.memoryGbs != nil ? string(machines.memoryGbs) : omit }}"

  machineDeployment(self, pool, settings):
    $let:
      version: ${{ settings.apiVersions.machineDeployment }}
      config: {apiVersion: bootstrap.cluster.x-k8s.io/v1alpha1, kind: OCNEConfigTemplate, name: "${{ self.metadata.name }}"}
      machine: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: OCIMachineTemplate, name: "${{ pool.name }}"}
    apiVersion: ${{ version }}
    kind: MachineDeployment
    metadata: ${{ poolMetadata(pool) }}
    spec:
      clusterName: ${{ self.metadata.name }}
      replicas: ${{ pool.replicas }}
      selector: {}
      template:
        spec:
          clusterName: ${{ self.metadata.name }}
          version: ${{ settings.release.kubernetes }}
          bootstrap:
            configRef: ${{ reference(version, config) }}
          infrastructureRef: ${{ reference(version, machine) }}

  poolMetadata(pool):
    name: ${{ pool.name }}
    labels:
      verrazzano.io/node-pool: ${{ pool.name }}
