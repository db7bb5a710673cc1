description: Fails with every mistake in the spec that the CRD lets through.
functions:
  entryProblems(spec):
    $let:
      entries:
        - $for: ['list in ["volumes", "workloads", "rates", "controlOperations"]', 'entry in spec[list]']
          title: spec.${{ list }}[${{ entry.name }}]
          count: ${{ entry.count }}
          rateName: ${{ entry.rateName }}
    $value:
      - $for: title, namesakes in groupBy(entries, .title)
        $if: ${{ len(namesakes) > 1 }}
        $value: ${{ title }} is there ${{ len(namesakes) }} times
      - $for: entry in entries
        $if: ${{ entry.count < 0 }}
        $value: ${{ entry.title }} has a negative count
      - $for: entry in entries
        $if: ${{ !isEmpty(entry.rateName) && entry.rateName not in map(spec.rates, .name) }}
        $value: ${{ entry.title }} names the rate ${{ entry.rateName }}, which is not in spec.rates

  timingOf(rate): ${{ rate.constantRateSpec ?? rate.constantIncreaseDecreaseRateSpec }}

  rateProblems(rates):
    - $for: rate in rates
      $if: ${{ timingOf(rate) == nil }}
      $value: spec.rates[${{ rate.name }}] needs constantRateSpec or constantIncreaseDecreaseRateSpec
    - $for: rate in rates
      $if: ${{ let timing = timingOf(rate); min(timing.interval, timing.incInterval, timing.decInterval) < 1 }}
      $value: spec.rates[${{ rate.name }}] needs intervals of at least 1
    - $for: rate in rates
      $if: ${{ timingOf(rate).max <= timingOf(rate).min }}
      $value: spec.rates[${{ rate.name }}] needs a max above its min
steps:
  - id: runtime
    onError: continue
    let:
      runtime: '${{ isEmpty(self.spec.runtime) ? nil : duration(self.spec.runtime) }}'

  - let:
      problems:
        - $if: ${{ errors.runtime != nil || runtime < duration("0s") }}
          $value: spec.runtime is "${{ self.spec.runtime }}", and must be a duration such as 90s
        - $for: problem in concat(entryProblems(self.spec), rateProblems(self.spec.rates))
          $value: ${{ problem }}
        - $for: operation in self.spec.controlOperations
          $if: ${{ actionOf(operation) == nil }}
          $value: spec.controlOperations[${{ operation.name }}] needs a snapshotClass, a selector that is not empty, or an objName

  - if: ${{ !isEmpty(problems) }}
    uses: fail
    with:
      reason: InvalidSpec
      message: ${{ join(problems, "; ") }}
