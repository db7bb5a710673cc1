apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: gateway-class}
spec:
  triggers: [{cron: {every: 1h}}]
  steps: [{uses: fail, with: {message: not written yet}}]
