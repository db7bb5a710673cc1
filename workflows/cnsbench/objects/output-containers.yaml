# The two containers that parse and send `files[index]`, in a Pod with so many `ownContainers`.
# Gives result.containers, and the ConfigMap result.parser that they mount as result.volume.
- let:
    file: ${{ files[index] }}
    parserName: '${{ (file.parser ?? "") == "" ? "null-parser" : file.parser }}'
    sinkName: '${{ (file.sink ?? "") == "" ? "defaultWorkloadsOutput" : file.sink }}'

- id: installed
  uses: get-object
  with: {apiVersion: v1, kind: ConfigMap, namespace: "${{ params.libraryNamespace }}", name: "${{ parserName }}", optional: true}

# A parser that the workload has `bundled` may not be in the library yet.
- let:
    source: ${{ steps.installed ?? find(bundled, .metadata.name == parserName) }}

- if: ${{ len(source.data) == 0 }}
  uses: fail
  with:
    reason: NotInLibrary
    message: namespace ${{ params.libraryNamespace }} has no ConfigMap with a script for the parser ${{ parserName }}

- id: copy
  uses: ./clone.yaml
  with: {source: "${{ source }}"}

- let:
    suffix: '${{ index == 0 ? "" : "-" + string(index + 1) }}'
    # One file may go through two parsers.
    parsed: '${{ file.filename }}.parsed${{ any(files[:index], .filename == file.filename) ? suffix : "" }}'
    url: >-
      ${{ find(self.spec.outputs, .name == sinkName).httpPostSpec.url ??
          (trimSuffix(params.collector, "/") + (sinkName == "defaultWorkloadsOutput" ? "/workloads" : "/" + self.metadata.name + "/")) }}
    env:
      - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    commonMounts:
      - {name: helper, mountPath: /scripts/countdone.sh, subPath: countdone.sh}
      - {name: pod-watcher-token, mountPath: /var/run/secrets/kubernetes.io/podwatcher}
      - {name: output-vol, mountPath: /output}

# Names and URLs are arguments of the shell, so that it does not interpret them.
- id: result
  let:
    parser: ${{ steps.copy.result.object }}
    volume: parser${{ suffix }}
    containers:
      - name: parser-container${{ suffix }}
        image: '${{ (source.metadata.annotations.container ?? "") == "" ? "busybox" : source.metadata.annotations.container }}'
        command:
          - sh
          - -c
          - /scripts/countdone.sh ${{ ownContainers }} && "$0" "$1" > "$2"
          - /scripts/parser/${{ keys(source.data)[0] }}
          - ${{ file.filename }}
          - ${{ parsed }}
        env: ${{ env }}
        volumeMounts: '${{ concat(commonMounts, [{name: volume, mountPath: "/scripts/parser"}]) }}'
      - name: output-container${{ suffix }}
        image: ${{ params.utilityImage }}
        command:
          - sh
          - -c
          - /scripts/countdone.sh ${{ ownContainers + len(files) }} && "$0" "$1" "$2"
          - /scripts/http-output.sh
          - ${{ parsed }}
          - ${{ url }}
        env: ${{ env }}
        volumeMounts: '${{ concat(commonMounts, [{name: "output", mountPath: "/scripts/http-output.sh", subPath: "http-output.sh"}]) }}'
