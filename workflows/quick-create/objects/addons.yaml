# Gives `list`: each object for the workload cluster, with the end of its Secret's name and its key there.
- let:
    registry: ${{ inputs.registry }}
    principal: ${{ inputs.principal }}
    cloudConfig:
      useInstancePrincipals: ${{ principal.isInstance }}
      auth:
        $if: ${{ !principal.isInstance }}
        region: ${{ inputs.region }}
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

- id: list
  uses: render-template
  with:
    template:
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
                version: ${{ inputs.release.tigeraOperator }}
                registry: "${{ registry.isPrivate ? registry.images : omit }}"
              calicoctl:
                $if: ${{ registry.isPrivate }}
                registry: ${{ registry.images }}
              installation:
                cni: {type: Calico}
                calicoNetwork:
                  bgp: Disabled
                  ipPools: [{cidr: "${{ inputs.podCIDR }}", encapsulation: VXLAN}]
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
            cloud-provider.yaml: ${{ toYAML(cloudConfig) }}

      - name: csi
        key: csi.yaml
        object:
          apiVersion: v1
          kind: Secret
          metadata: {name: oci-volume-provisioner, namespace: kube-system}
          stringData:
            config.yaml: ${{ toYAML(cloudConfig) }}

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
