apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: quick-create}
spec:
  triggers: [{cron: {every: 1h}}]
  steps: [{uses: fail, with: {message: not written yet}}]
