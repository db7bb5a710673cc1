description: Wraps each add-on in a Secret, and has Cluster API install those in the workload cluster.
imports: [./objects/addons.yaml]
inputs:
  settings: {description: "The principal, region, release, registry, CIDRs and apiVersions."}
  vcn: {description: "The VCN's id, and its subnets' roles and ids."}
steps:
  - if: ${{ none(vcn.subnets, .role == "service-lb") }}
    uses: fail
    with: {reason: MissingInput, message: The VCN has no subnet with the role service-lb}

  - id: secrets
    reason: CreateFailed
    uses: apply-object
    with:
      keep: true
      objects:
        - $for: addon in addons(self, settings, vcn)
          apiVersion: v1
          kind: Secret
          metadata:
            name: ${{ self.metadata.name }}-${{ addon.name }}
          type: addons.cluster.x-k8s.io/resource-set
          stringData:
            ${{ addon.key }}: ${{ toYAML(addon.object) }}

  # This comes last, so that it never names a Secret that turned out to be someone else's.
  - id: set
    reason: CreateFailed
    uses: apply-object
    with:
      keep: true
      object:
        apiVersion: ${{ settings.apiVersions.resourceSet }}
        kind: ClusterResourceSet
        metadata:
          name: ${{ self.metadata.name }}-resource-set
        spec:
          clusterSelector:
            matchLabels:
              cluster.x-k8s.io/cluster-name: ${{ self.metadata.name }}
          strategy: Reconcile
          resources:
            - $for: secret in steps.secrets
              kind: Secret
              name: ${{ secret.metadata.name }}
