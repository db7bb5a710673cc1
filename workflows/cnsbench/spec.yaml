description: What a Benchmark's spec means. Its CRD has no defaults, and an empty string counts as absent.
functions:
  orElse(text, fallback): '${{ isEmpty(text) ? fallback : text }}'

  countOf(entry): ${{ entry.count ?? 1 }}

  # What one of spec.controlOperations does: snapshot, delete, scale, or nil.
  actionOf(operation): |-
    ${{ let selector = operation.deleteSpec.selector;
        if !isEmpty(operation.snapshotSpec.snapshotClass) { "snapshot" }
        else if !isEmpty(selector.matchLabels) || !isEmpty(selector.matchExpressions) { "delete" }
        else if !isEmpty(operation.scaleSpec.objName) { "scale" }
        else { nil } }}

  # The rates that climb from min to max, one for each tick, fall back to min, and so on.
  wavesOf(rates):
    - $for: rate in rates
      $let:
        wave: ${{ rate.constantIncreaseDecreaseRateSpec }}
      $if: ${{ rate.constantRateSpec == nil && wave != nil }}
      $merge: ${{ wave }}
      name: ${{ rate.name }}
      height: ${{ wave.max - wave.min }}
