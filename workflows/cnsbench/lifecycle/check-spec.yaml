# Fails with every mistake in the spec that the CRD lets through.
- id: runtime
  onError: continue
  let:
    runtime: '${{ (self.spec.runtime ?? "") == "" ? nil : duration(self.spec.runtime) }}'

- let:
    rateNames: ${{ map(self.spec.rates, .name) }}
    entries:
      - $for: list in ["volumes", "workloads", "rates", "controlOperations"]
        each:
          - $for: entry in self.spec[list]
            $merge: ${{ entry }}
            list: ${{ list }}
            title: spec.${{ list }}[${{ entry.name }}]
    checks:
      - - $if: ${{ errors.runtime != nil || runtime < duration("0s") }}
          problem: spec.runtime is "${{ self.spec.runtime }}", and must be a duration such as 90s
      - - $for: title, namesakes in groupBy(flatten(map(entries, .each)), .title)
          $if: ${{ len(namesakes) > 1 }}
          problem: ${{ title }} is there ${{ len(namesakes) }} times
      - - $for: entry in flatten(map(entries, .each))
          $if: ${{ entry.count < 0 }}
          problem: ${{ entry.title }} has a negative count
      - - $for: entry in flatten(map(entries, .each))
          $if: ${{ (entry.rateName ?? "") != "" && entry.rateName not in rateNames }}
          problem: ${{ entry.title }} names the rate ${{ entry.rateName }}, which is not in spec.rates
      - - $for: rate in self.spec.rates
          $if: ${{ rate.constantRateSpec == nil && rate.constantIncreaseDecreaseRateSpec == nil }}
          problem: spec.rates[${{ rate.name }}] needs constantRateSpec or constantIncreaseDecreaseRateSpec
      - - $for: rate in self.spec.rates
          $if: >-
            ${{ let spec = rate.constantRateSpec ?? rate.constantIncreaseDecreaseRateSpec;
                spec.interval < 1 || spec.incInterval < 1 || spec.decInterval < 1 }}
          problem: spec.rates[${{ rate.name }}] needs intervals of at least 1
      - - $for: rate in self.spec.rates
          $if: ${{ let spec = rate.constantRateSpec ?? rate.constantIncreaseDecreaseRateSpec; spec.max <= spec.min }}
          problem: spec.rates[${{ rate.name }}] needs a max above its min
      - - $for: operation in self.spec.controlOperations
          $if: >-
            ${{ (operation.snapshotSpec.snapshotClass ?? "") == "" &&
                len(operation.deleteSpec.selector.matchLabels) + len(operation.deleteSpec.selector.matchExpressions) == 0 &&
                (operation.scaleSpec.objName ?? "") == "" }}
          problem: spec.controlOperations[${{ operation.name }}] needs a snapshotClass, a selector that is not empty, or an objName
    problems: ${{ map(flatten(checks), .problem) }}

- if: ${{ len(problems) > 0 }}
  uses: fail
  with:
    reason: InvalidSpec
    message: ${{ join(problems, "; ") }}
