description: Reads the helper scripts, and gives a ConfigMap for each.
functions:
  holding(benchmark, file, text):
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: helper-${{ sha256(benchmark.metadata.uid + file)[:8] }}
      namespace: ${{ benchmark.metadata.namespace }}
    data:
      ${{ file }}: ${{ text }}
steps:
  - {id: countdone, uses: render-template, with: {file: ../scripts/countdone.sh}}
  - {id: output, uses: render-template, with: {file: ../scripts/http-output.sh}}
  - {id: ready, uses: render-template, with: {file: ../scripts/ready.sh}}
outputs:
  countdone: ${{ holding(self, "countdone.sh", steps.countdone) }}
  output: ${{ holding(self, "http-output.sh", steps.output) }}
  ready: ${{ holding(self, "ready.sh", steps.ready) }}
