# Run a workload: gives result.objects, all that the instances `numbers` of an entry `workload` need, in order.
# With `onlyDuplicates`, manifests that are not annotated duplicate: "true" are left out.
- id: source
  uses: ../objects/library.yaml
  with: {what: workload, name: "${{ workload.workload }}"}

- let:
    source: ${{ steps.source.found }}
    parserKeys: '${{ filter(keys(source.data), # contains "parse") }}'
    otherKeys: '${{ filter(keys(source.data), # not in parserKeys) }}'
    wanted: >-
      ${{ concat(map(parserKeys, ({key: #, number: 0})),
                 flatten(map(numbers, let number = #; map(otherKeys, ({key: #, number: number}))))) }}

- id: manifests
  for: item in wanted
  reason: InvalidWorkload
  uses: ../objects/render.yaml
  with: {workload: "${{ workload }}", source: "${{ source }}", key: "${{ item.key }}", number: "${{ item.number }}"}

- let:
    manifests: ${{ steps.manifests | map(.result) | filter(!.skipped) }}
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
    scripts: ${{ steps.scripts.result }}

- id: result
  let:
    objects: ${{ flatten(map(steps.prepared, .result.objects)) }}
