# Owns what holds data. The tests fill in SCENARIO, misspell its fields and edit its trigger.
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: vault}
spec:
  brake: {}
  triggers:
    - watch:
        apiVersion: example.com/v1
        kind: Widget
        selector: scenario=SCENARIO,!barred
        where: ${{ self.metadata.name != "nobody" }}
  steps:
    - id: settings
      uses: get-object
      with: {apiVersion: v1, kind: ConfigMap, name: settings}
    - if: ${{ self.spec.tier == "gold" && steps.settings.data.vault != "shut" }}
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: PersistentVolumeClaim
          metadata: {name: "${{ self.metadata.name }}-data"}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    # For most Widgets this is another namespace, where no owner reference can reach.
    - for: volume in self.spec.volumes ?? []
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: PersistentVolumeClaim
          metadata:
            name: ${{ self.metadata.namespace }}-${{ self.metadata.name }}-${{ volume }}
            namespace: SCENARIO-c
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
