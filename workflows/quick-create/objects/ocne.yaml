# Gives `objects`: the OCNEControlPlane, and the OCNEConfigTemplate for workers.
- let:
    registry: ${{ inputs.registry }}
    proxy: ${{ self.spec.proxy }}
    kubeletExtraArgs:
      cloud-provider: external
      provider-id: oci://{{ ds["id"] }} # cloud-init fills this in.
    controlPlaneNode:
      criSocket: /var/run/crio/crio.sock
      kubeletExtraArgs: ${{ kubeletExtraArgs }}
    everyNode:
      imageConfiguration:
        dependencies:
          skipInstall: ${{ self.spec.ocne.dependencies.skipInstall ?? false }}
        proxy:
          $if: ${{ proxy != nil }}
          httpProxy: ${{ proxy.httpProxy }}
          httpsProxy: ${{ proxy.httpsProxy }}
          noProxy: '${{ [inputs.serviceCIDR, inputs.podCIDR, proxy.noProxy ?? ""] | filter(# != "") | join(",") }}'
      preOCNECommands: "${{ len(self.spec.oci.cloudInitScript) > 0 ? self.spec.oci.cloudInitScript : omit }}"

- id: objects
  uses: render-template
  with:
    template:
      - apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
        kind: OCNEControlPlane
        metadata:
          name: ${{ self.metadata.name }}-control-plane
        spec:
          replicas: ${{ self.spec.oci.controlPlane.replicas }}
          version: ${{ inputs.release.kubernetes }}
          machineTemplate:
            infrastructureRef:
              apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
              kind: OCIMachineTemplate
              name: ${{ self.metadata.name }}-control-plane
              namespace: ${{ self.metadata.namespace }}
          verrazzanoPlatformOperator: {enabled: false}
          moduleOperator:
            enabled: true
            image:
              $if: ${{ registry.isPrivate }}
              repository: ${{ registry.url }}/verrazzano/module-operator
            imagePullSecrets: '${{ registry.loginBase64 != nil ? [{name: "verrazzano-container-registry"}] : omit }}'
          controlPlaneConfig:
            $merge: ${{ everyNode }}
            clusterConfiguration:
              imageRepository: ${{ registry.images }}
              dns:
                imageRepository: ${{ registry.images }}
                imageTag: ${{ inputs.release.coredns }}
              etcd:
                local:
                  imageRepository: ${{ registry.images }}
                  imageTag: ${{ inputs.release.etcd }}
              apiServer: {certSANs: [localhost, 127.0.0.1]}
              networking: {}
              scheduler: {}
            initConfiguration:
              nodeRegistration: ${{ controlPlaneNode }}
            joinConfiguration:
              nodeRegistration: ${{ controlPlaneNode }}
              discovery: {}

      - apiVersion: bootstrap.cluster.x-k8s.io/v1alpha1
        kind: OCNEConfigTemplate
        metadata:
          name: ${{ self.metadata.name }}
        spec:
          template:
            spec:
              $merge: ${{ everyNode }}
              clusterConfiguration:
                $if: ${{ registry.isPrivate }}
                imageRepository: ${{ registry.images }}
              joinConfiguration:
                nodeRegistration:
                  kubeletExtraArgs: ${{ kubeletExtraArgs }}
