apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: widgets
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, namespace: default}
  steps:
    - uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${{ self.metadata.name }}
          data:
            colour: ${{ self.spec.colour }}
    - uses: set-status
      with:
        fields:
          configMap: ${{ self.metadata.name }}
