apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: shared-read
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
  steps:
    - id: shared
      uses: get-object
      with: {apiVersion: v1, kind: ConfigMap, name: shared}
    - uses: set-status
      with:
        fields:
          configMap: ${{ steps.shared.data.colour }}
