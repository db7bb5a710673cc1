description: POSTs reports side by side. Each gets one try.
inputs:
  bodies: {description: The reports.}
  to: {default: metrics, description: "Which output: metrics or metadata."}
  atMostSeconds: {optional: true, description: A time limit below that of the param reportSeconds.}
steps:
  - let:
      default: '${{ to == "metrics" ? "defaultMetricsOutput" : "defaultMetadataOutput" }}'
      name: ${{ orElse(self.spec[to + "Output"], default) }}
      output: ${{ find(self.spec.outputs, .name == name) }}
      url: '${{ output == nil && name == default ? trimSuffix(params.collector, "/") + "/" + to : output.httpPostSpec.url }}'

  - for: body in bodies
    if: ${{ !isEmpty(url) }}
    timeout: ${{ min(params.reportSeconds, atMostSeconds) }}s
    onError: continue
    reason: ReportNotSent
    uses: http-request
    with:
      method: POST
      url: ${{ url }}/${{ self.metadata.name }}
      json: ${{ body }}
