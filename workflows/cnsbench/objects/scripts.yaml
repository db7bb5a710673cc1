# Gives the ConfigMaps of the helper scripts: result.countdone, result.output and result.ready.
- {id: countdone, uses: render-template, with: {file: ../scripts/countdone.sh}}
- {id: output, uses: render-template, with: {file: ../scripts/http-output.sh}}
- {id: ready, uses: render-template, with: {file: ../scripts/ready.sh}}

- let:
    configMaps:
      - $for: 'file, text in {"countdone.sh": steps.countdone, "http-output.sh": steps.output, "ready.sh": steps.ready}'
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: helper-${{ sha256(self.metadata.uid + file)[:8] }}
          namespace: ${{ self.metadata.namespace }}
        data:
          ${{ file }}: ${{ text }}

- id: result
  let:
    countdone: ${{ find(configMaps, "countdone.sh" in .data) }}
    output: ${{ find(configMaps, "http-output.sh" in .data) }}
    ready: ${{ find(configMaps, "ready.sh" in .data) }}
