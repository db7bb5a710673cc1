# Checks and creates `objects`, in a tick or under once. Gives result.metrics.
- id: plan
  uses: ./plan.yaml
  with: {objects: "${{ objects }}"}

- id: each
  for: object in steps.plan.result.objects
  uses: ./create.yaml
  with: {object: "${{ object }}"}

- id: result
  let:
    metrics: ${{ flatten(map(steps.each, .result.metrics)) }}
