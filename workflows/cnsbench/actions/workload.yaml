description: Renders instances of a workload from the library.
inputs:
  workload: {description: An entry of spec.workloads.}
  numbers: {description: The instances.}
  onlyDuplicates: {default: false, description: 'Leaves out the manifests that are not annotated duplicate: "true".'}
steps:
  - id: library
    uses: ../objects/library.yaml
    with: {what: workload, name: "${{ workload.workload }}"}

  # A parser is rendered once, and the rest for each instance.
  - let:
      source: ${{ steps.library.configMap }}
      wanted:
        - $for: key in keys(source.data)
          $if: ${{ key contains "parse" }}
          key: ${{ key }}
          number: 0
        - $for: [number in numbers, key in keys(source.data)]
          $if: ${{ !(key contains "parse") }}
          key: ${{ key }}
          number: ${{ number }}

  - id: manifests
    for: item in wanted
    reason: InvalidWorkload
    uses: ../objects/render.yaml
    with: {workload: "${{ workload }}", source: "${{ source }}", key: "${{ item.key }}", number: "${{ item.number }}"}

  - let:
      manifests: ${{ filter(steps.manifests, !.skipped) }}
      bundled: ${{ manifests | map(.object) | filter(.kind == "ConfigMap" && .metadata.namespace == params.libraryNamespace) }}

  - id: scripts
    uses: ../objects/scripts.yaml

  - id: prepared
    for: manifest in manifests
    if: ${{ !onlyDuplicates || manifest.object.metadata.annotations.duplicate == "true" }}
    uses: ../objects/prepare.yaml
    with:
      workload: ${{ workload }}
      object: ${{ manifest.object }}
      number: ${{ manifest.number }}
      bundled: ${{ bundled }}
      scripts: ${{ steps.scripts }}
outputs:
  # All that the instances need, in order.
  objects: ${{ flatten(map(steps.prepared, .objects)) }}
