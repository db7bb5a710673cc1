description: Checks and creates objects, in a tick or under once.
inputs:
  objects: {description: "What to create, in order."}
steps:
  - id: checked
    uses: ./check-names.yaml
    with: {objects: "${{ objects }}"}

  - id: each
    for: object in steps.checked.distinct
    uses: ./create.yaml
    with: {object: "${{ object }}"}
outputs:
  metrics: ${{ flatten(map(steps.each, .metrics ?? [])) }}
