apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: children
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
  steps:
    - for: i in 0..4999
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: w${{ i }}
          data:
            colour: "${{ i == 0 ? self.spec.colour : 'grey' }}"
    - uses: set-status
      with:
        fields: {configMap: w0}
