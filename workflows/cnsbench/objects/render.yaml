# Fills in and parses the manifest under `key` in the library's ConfigMap `source`, for instance `number` of the entry `workload`.
# Gives result.object, result.number and result.skipped.
- let:
    title: ${{ key }} of the workload ${{ source.metadata.name }}, for spec.workloads[${{ workload.name }}]
    vars: '${{ filter(toPairs(workload.vars), # != ["volname", ""]) }}'
    defaults: >-
      ${{ toPairs(source.metadata.annotations) | filter(#[0] startsWith "cnsbench.default.")
          | map([trimPrefix(#[0], "cnsbench.default."), #[1]]) }}
    builtIn:
      - [ACTION_NAME, "${{ workload.name }}"]
      - [ACTION_NAME_CAPS, "${{ upper(workload.name) }}"]
      - [INSTANCE_NUM, "${{ string(number) }}"]
      - [NUM_INSTANCES, "${{ string(workload.count ?? 1) }}"]
    # A value may hold placeholders that come later in this order.
    text: '${{ reduce(concat(vars, defaults, builtIn), replace(#acc, "{{" + #[0] + "}}", #[1]), source.data[key]) }}'
    unfilled: '${{ split(text, "{{")[1:] | filter(# matches `^\{?\w[\w-]*\}\}`) | map(trimPrefix(split(#, "}}")[0], "{")) | uniq() }}'

# A manifest that is skipped may have placeholders left, and has to parse to tell.
- id: parse
  onError: continue
  let:
    parsed: '${{ fromYAML(reduce(unfilled, replace(#acc, "{{" + # + "}}", #), text)) }}'
    skipped: ${{ parsed.metadata.annotations.role == "volume" && (workload.vars.volname ?? "") != "" }}
    known: "${{ skipped ? parsed : knownFields(parsed) }}"

- if: ${{ len(unfilled) > 0 && !skipped }}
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

- id: result
  uses: render-template
  with:
    template:
      object: "${{ merge(known, {metadata: {namespace: namespace}}) }}"
      number: ${{ number }}
      skipped: ${{ skipped }}
