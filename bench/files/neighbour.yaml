apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: neighbour
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, namespace: quiet}
    - cron: {every: 1s}
      steps:
        - uses: apply-object
          with:
            object:
              apiVersion: v1
              kind: ConfigMap
              metadata: {name: tick}
              data:
                due: ${{ string(tick.time.UnixMilli()) }}
                began: ${{ string(now().UnixMilli()) }}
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
