apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: neighbour
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, namespace: quiet}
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
