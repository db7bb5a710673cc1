apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: copy-secret
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
  steps:
    - id: source
      uses: get-object
      with: {apiVersion: v1, kind: Secret, name: source}
    - uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: Secret
          metadata: {name: copy}
          data: ${{ steps.source.data }}
    - uses: set-status
      with:
        fields: {configMap: none}
