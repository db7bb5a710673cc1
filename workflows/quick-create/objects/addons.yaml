description: What the workload cluster gets.
functions:
  # Each object, with the end of the name of the Secret that carries it, and its key there.
  addons(self, settings, vcn):
    $let:
      registry: ${{ settings.registry }}
      config: ${{ toYAML(cloudConfig(self, settings, vcn)) }}
    $value:
      - name: calico-module
        key: calico-module.yaml
        object:
          apiVersion: platform.verrazzano.io/v1alpha1
          kind: Module
          metadata: {name: calico, namespace: default}
          spec:
            moduleName: calico
            targetNamespace: default
            values:
              tigeraOperator:
                version: ${{ settings.release.imageTags.tigeraOperator }}
                registry: "${{ registry.isPrivate ? registry.images : omit }}"
              calicoctl:
                $if: ${{ registry.isPrivate }}
                registry: ${{ registry.images }}
              installation:
                cni: {type: Calico}
                calicoNetwork:
                  bgp: Disabled
                  ipPools: [{cidr: "${{ settings.podCIDR }}", encapsulation: VXLAN}]
                registry: ${{ registry.url }}
                imagePath: olcne

      - name: oci-ccm-module
        key: oci-ccm-module.yaml
        object:
          apiVersion: platform.verrazzano.io/v1alpha1
          kind: Module
          metadata: {name: oci-ccm, namespace: default}
          spec:
            moduleName: oci-ccm
            targetNamespace: kube-system
            values:
              $if: ${{ registry.isPrivate }}
              global:
                oci: {registry: "${{ registry.images }}"}
                csi: {registry: "${{ registry.images }}"}

      - name: ccm
        key: ccm.yaml
        object:
          apiVersion: v1
          kind: Secret
          metadata: {name: oci-cloud-controller-manager, namespace: kube-system}
          stringData:
            cloud-provider.yaml: ${{ config }}

      - name: csi
        key: csi.yaml
        object:
          apiVersion: v1
          kind: Secret
          metadata: {name: oci-volume-provisioner, namespace: kube-system}
          stringData:
            config.yaml: ${{ config }}

      - $if: ${{ registry.loginBase64 != nil }}
        name: image-pull-secret
        key: registry-secret.yaml
        object:
          apiVersion: v1
          kind: Secret
          metadata: {name: verrazzano-container-registry, namespace: default}
          type: kubernetes.io/dockerconfigjson
          data:
            .dockerconfigjson: ${{ registry.loginBase64 }}

  # The settings of OCI's cloud controller and of its CSI driver.
  cloudConfig(self, settings, vcn):
    $let:
      principal: ${{ settings.principal }}
    # The new cluster is not OKE's, and so has no workload identity.
    useInstancePrincipals: ${{ !principal.isUser }}
    auth:
      $if: ${{ principal.isUser }}
      region: ${{ settings.region }}
      compartment: ${{ self.spec.oci.compartment }}
      tenancy: ${{ principal.tenancy }}
      user: ${{ principal.user }}
      fingerprint: ${{ principal.fingerprint }}
      key: ${{ principal.key }}
      key_passphrase: ${{ principal.passphrase }}
    compartment: ${{ self.spec.oci.compartment }}
    vcn: ${{ vcn.id }}
    loadBalancer:
      subnet1: ${{ find(vcn.subnets, .role == "service-lb").id }}
      securityListManagementMode: All
      disableSecurityListManagement: false
    rateLimiter: {rateLimitQPSRead: 20, rateLimitQPSWrite: 20, rateLimitBucketRead: 5, rateLimitBucketWrite: 5}
