description: POSTs reports side by side. Each gets one try.
inputs:
  bodies: {description: The reports.}
  to: {description: "Which output: metrics or metadata."}
  seconds: {description: How long each may take.}
steps:
  - let:
      default: '${{ to == "metrics" ? "defaultMetricsOutput" : "defaultMetadataOutput" }}'
      name: ${{ orElse(self.spec[to + "Output"], default) }}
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
