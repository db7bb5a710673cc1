description: How OCNE sets up the nodes.
functions:
  controlPlane(self, settings):
    $let:
      registry: ${{ settings.registry }}
      registration:
        criSocket: /var/run/crio/crio.sock
        kubeletExtraArgs: ${{ kubeletArgs() }}
    apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
    kind: OCNEControlPlane
    metadata:
      name: ${{ self.metadata.name }}-control-plane
    spec:
      replicas: ${{ self.spec.oci.controlPlane.replicas }}
      version: ${{ settings.release.kubernetes }}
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
        $merge: ${{ everyNode(self, settings) }}
        clusterConfiguration:
          imageRepository: ${{ registry.images }}
          dns:
            imageRepository: ${{ registry.images }}
            imageTag: ${{ settings.release.imageTags.coredns }}
          etcd:
            local:
              imageRepository: ${{ registry.images }}
              imageTag: ${{ settings.release.imageTags.etcd }}
          apiServer: {certSANs: [localhost, 127.0.0.1]}
          networking: {}
          scheduler: {}
        initConfiguration:
          nodeRegistration: ${{ registration }}
        joinConfiguration:
          nodeRegistration: ${{ registration }}
          discovery: {}

  workerConfig(self, settings):
    apiVersion: bootstrap.cluster.x-k8s.io/v1alpha1
    kind: OCNEConfigTemplate
    metadata:
      name: ${{ self.metadata.name }}
    spec:
      template:
        spec:
          $merge: ${{ everyNode(self, settings) }}
          clusterConfiguration:
            $if: ${{ settings.registry.isPrivate }}
            imageRepository: ${{ settings.registry.images }}
          joinConfiguration:
            nodeRegistration:
              kubeletExtraArgs: ${{ kubeletArgs() }}

  everyNode(self, settings):
    $let:
      proxy: ${{ self.spec.proxy }}
    imageConfiguration:
      dependencies:
        skipInstall: ${{ self.spec.ocne.dependencies.skipInstall ?? false }}
      proxy:
        $if: ${{ proxy != nil }}
        httpProxy: ${{ proxy.httpProxy ?? omit }}
        httpsProxy: ${{ proxy.httpsProxy ?? omit }}
        noProxy: '${{ [settings.serviceCIDR, settings.podCIDR, proxy.noProxy ?? ""] | filter(# != "") | join(",") }}'
    preOCNECommands: "${{ isEmpty(self.spec.oci.cloudInitScript) ? omit : self.spec.oci.cloudInitScript }}"

  kubeletArgs():
    cloud-provider: external
    provider-id: oci://{{ ds["id"] }} # cloud-init fills this in.
