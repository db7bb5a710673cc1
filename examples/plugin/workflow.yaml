apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: announce-endpoint
spec:
  triggers:
    - watch: {apiVersion: v1, kind: ServiceAccount, selector: client}
  steps:
    - id: endpoint
      uses: example.com/require-key
      with: {key: endpoint}
    - uses: patch-object
      with:
        mergePatch:
          metadata:
            annotations:
              example.com/endpoint: ${{ steps.endpoint }}
