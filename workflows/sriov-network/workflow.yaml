apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: sriov-network
  annotations:
    flowd.dev/plurals: NetworkAttachmentDefinition.k8s.cni.cncf.io=network-attachment-definitions
spec:
  description: Keeps a NetworkAttachmentDefinition for each SriovNetwork.
  params:
    resourcePrefix: {default: openshift.io, description: Prefix of the device plugin's resource names.}
    operatorNamespace: {default: sriov-network-operator, description: The one namespace whose networks may set networkNamespace.}
    cniVersion: {default: "1.0.0", description: Version of the CNI specification to name in each config.}
  imports: [./config.yaml]
  functions:
    # An empty string counts as absent.
    specOf(network): ${{ toPairs(network.spec) | filter(#[1] != "") | fromPairs() }}
  triggers:
    - watch: {apiVersion: sriovnetwork.openshift.io/v1, kind: SriovNetwork}
  readyCondition: {type: Ready, reason: NetworkReady}
  steps:
    - reason: NetworkAttachmentDefinitionInvalid
      steps:
        - let:
            spec: ${{ specOf(self) }}
            target: ${{ spec.networkNamespace ?? self.metadata.namespace }}
            trusted: ${{ self.metadata.namespace == params.operatorNamespace }}
            owner: SriovNetwork.sriovnetwork.openshift.io/${{ self.metadata.namespace }}/${{ self.metadata.name }}
            lastTarget: ${{ self.metadata.annotations["operator.sriovnetwork.openshift.io/last-network-namespace"] ?? "" }}

        # Otherwise any tenant could write into the others' namespaces.
        - if: ${{ spec.networkNamespace != nil && !trusted }}
          uses: fail
          with:
            message: spec.networkNamespace is allowed only in namespace ${{ params.operatorNamespace }}

        # The operator's own finalizer, so that either can take over from the other.
        - if: ${{ trusted }}
          uses: set-finalizer
          with: {finalizer: netattdef.finalizers.sriovnetwork.openshift.io}

        - let:
            parsed:
              ipam: ${{ fromJSON(spec.ipam ?? "{}") }}
              capabilities: ${{ fromJSON(spec.capabilities ?? "{}") }}
              metaPlugins: ${{ fromJSON("[" + (spec.metaPlugins ?? "") + "]") }}

        - for: "field, items in {ipam: [parsed.ipam], capabilities: [parsed.capabilities], metaPlugins: parsed.metaPlugins}"
          if: ${{ any(items, type(#) != "map") }}
          uses: fail
          with:
            message: spec.${{ field }} holds JSON that is not an object

        - id: namespace
          reason: NamespaceNotFound
          uses: wait-for-condition
          with:
            apiVersion: v1
            kind: Namespace
            name: ${{ target }}
            message: namespace ${{ target }} does not exist or is being deleted

        - id: attachment
          uses: apply-object
          with:
            adopt: ${{ object.metadata.annotations["sriovnetwork.openshift.io/owner-ref"] == owner }}
            object:
              apiVersion: k8s.cni.cncf.io/v1
              kind: NetworkAttachmentDefinition
              metadata:
                name: ${{ self.metadata.name }}
                namespace: ${{ target }}
                annotations:
                  k8s.v1.cni.cncf.io/resourceName: ${{ params.resourcePrefix }}/${{ spec.resourceName }}
                  sriovnetwork.openshift.io/owner-ref: ${{ owner }}
              spec:
                config: ${{ toJSON(cniConfig(self.metadata.name, params.cniVersion, spec, parsed)) }}

        # flowd prunes its own old attachments. This is for a move that the operator left undone.
        - if: ${{ trusted && lastTarget not in ["", target] }}
          uses: delete-object
          with:
            apiVersion: k8s.cni.cncf.io/v1
            kind: NetworkAttachmentDefinition
            namespace: ${{ lastTarget }}
            name: ${{ self.metadata.name }}
            where: ${{ object.metadata.annotations["sriovnetwork.openshift.io/owner-ref"] == owner }}

        # The operator finds the old attachment by this, should it take over again.
        - uses: patch-object
          with:
            mergePatch:
              metadata:
                annotations:
                  operator.sriovnetwork.openshift.io/last-network-namespace: ${{ target }}
