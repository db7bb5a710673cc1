# POSTs each of `bodies`, side by side, `to` the output for metrics or metadata. Each gets one try, of so many `seconds`.
- let:
    default: '${{ to == "metrics" ? "defaultMetricsOutput" : "defaultMetadataOutput" }}'
    name: '${{ (self.spec[to + "Output"] ?? "") == "" ? default : self.spec[to + "Output"] }}'
    output: ${{ find(self.spec.outputs, .name == name) }}
    url: '${{ output == nil && name == default ? trimSuffix(params.collector, "/") + "/" + to : output.httpPostSpec.url ?? "" }}'

- for: body in bodies
  if: ${{ url != "" }}
  timeout: ${{ seconds }}s
  onError: continue
  reason: ReportNotSent
  uses: http-request
  with:
    method: POST
    url: ${{ url }}/${{ self.metadata.name }}
    json: ${{ body }}
