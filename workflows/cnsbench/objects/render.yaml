description: Fills in and parses one manifest of the library, or fails and says why it cannot.
inputs:
  workload: {description: An entry of spec.workloads.}
  source: {description: Its ConfigMap in the library.}
  key: {description: The manifest's key there.}
  number: {description: The instance.}
functions:
  # Pairs of a placeholder and its value. A value may hold placeholders that come later in this order.
  valuesFor(workload, source, number):
    - $for: name, value in workload.vars
      $if: ${{ name != "volname" || value != "" }}
      $value: ["${{ name }}", "${{ value }}"]
    - $for: name, value in source.metadata.annotations
      $if: ${{ name startsWith "cnsbench.default." }}
      $value: ['${{ trimPrefix(name, "cnsbench.default.") }}', "${{ value }}"]
    - [ACTION_NAME, "${{ workload.name }}"]
    - [ACTION_NAME_CAPS, "${{ upper(workload.name) }}"]
    - [INSTANCE_NUM, "${{ string(number) }}"]
    - [NUM_INSTANCES, "${{ string(countOf(workload)) }}"]

  filledIn(text, pairs): '${{ reduce(pairs, replace(#acc, "{{" + #[0] + "}}", #[1]), text) }}'

  placeholdersIn(text): |-
    ${{ split(text, "{{")[1:] | filter(# matches `^\{?\w[\w-]*\}\}`) | map(trimPrefix(split(#, "}}")[0], "{")) | uniq() }}
steps:
  - let:
      title: ${{ key }} of the workload ${{ source.metadata.name }}, for spec.workloads[${{ workload.name }}]
      text: ${{ filledIn(source.data[key], valuesFor(workload, source, number)) }}
      unfilled: ${{ placeholdersIn(text) }}

  # A manifest that is skipped may have placeholders left, and has to parse to tell.
  - id: parse
    onError: continue
    let:
      parsed: '${{ fromYAML(filledIn(text, map(unfilled, [#, #]))) }}'
      skipped: ${{ parsed.metadata.annotations.role == "volume" && !isEmpty(workload.vars.volname) }}
      known: "${{ skipped ? parsed : knownFields(parsed) }}"

  - if: ${{ !isEmpty(unfilled) && !skipped }}
    uses: fail
    with:
      reason: InvalidWorkload
      message: "${{ title }}: vars needs ${{ join(unfilled, ', ') }}"

  - if: ${{ errors.parse != nil || known.apiVersion == nil || known.kind == nil || known.metadata.name == nil }}
    uses: fail
    with:
      reason: InvalidWorkload
      message: "${{ title }}: ${{ errors.parse ?? 'it needs apiVersion, kind and metadata.name' }}"

  - let:
      # Libraries are written for these two namespaces.
      moved: {"": "${{ self.metadata.namespace }}", default: "${{ self.metadata.namespace }}", cnsbench-library: "${{ params.libraryNamespace }}"}
      namespace: ${{ moved[known.metadata.namespace ?? ""] ?? known.metadata.namespace }}
outputs:
  object: "${{ merge(known, {metadata: {namespace: namespace}}) }}"
  number: ${{ number }}
  skipped: ${{ skipped }}
