description: The containers that parse a workload's output files, and send them on.
imports: [../spec.yaml, ./objects.yaml, ./pods.yaml]
functions:
  # Those that the entry of spec.workloads names for the object's role, or else the one in the object's annotations.
  outputFilesOf(benchmark, workload, object):
    - $for: file in workload.outputFiles
      $if: ${{ hasPod(object) && orElse(file.target, "workload") == roleOf(object) }}
      $merge: ${{ file }}
    - $if: ${{ hasPod(object) && isEmpty(workload.outputFiles) && !isEmpty(object.metadata.annotations.outputFile) }}
      filename: ${{ object.metadata.annotations.outputFile }}
      parser: ${{ object.metadata.annotations.parser }}
      sink: ${{ benchmark.spec.workloadsOutput }}

  sinkURL(benchmark, params, sink): |-
    ${{ let path = sink == "defaultWorkloadsOutput" ? "/workloads" : "/" + benchmark.metadata.name + "/";
        find(benchmark.spec.outputs, .name == sink).httpPostSpec.url ?? (trimSuffix(params.collector, "/") + path) }}

  # The two containers for the file at `index`, and the copy of its `parser` that they mount.
  collector(benchmark, params, pod, files, index, parser):
    $let:
      file: ${{ files[index] }}
      suffix: '${{ index == 0 ? "" : "-" + string(index + 1) }}'
      # One file may go through two parsers.
      parsed: '${{ file.filename }}.parsed${{ any(files[:index], .filename == file.filename) ? suffix : "" }}'
      env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      # The output container makes this file when the workload has ended, so a parser's image needs no HTTP client and no token.
      ended: /output/.ended
    mount:
      volume: parser${{ suffix }}
      configMap: ${{ copyOf(benchmark, parser) }}
    # Names and URLs are arguments of the shell, so that it does not interpret them.
    containers:
      - name: parser-container${{ suffix }}
        image: ${{ orElse(parser.metadata.annotations.container, params.utilityImage) }}
        $merge: ${{ securityOf(pod, params) }}
        command:
          - sh
          - -c
          - until [ -e "$3" ]; do sleep 1; done; "$0" "$1" > "$2"
          - /scripts/parser/${{ first(keys(parser.data)) }}
          - ${{ file.filename }}
          - ${{ parsed }}
          - ${{ ended }}
        env: ${{ env }}
        volumeMounts:
          - {name: output-vol, mountPath: /output}
          - {name: "parser${{ suffix }}", mountPath: /scripts/parser}
      - name: output-container${{ suffix }}
        image: ${{ params.utilityImage }}
        $merge: ${{ securityOf(pod, params) }}
        command:
          - sh
          - -c
          # If the script cannot run, the file is still made: the parser then ends, and the Pod fails instead of hanging.
          - >-
            /scripts/countdone.sh ${{ len(pod.containers) }}; : > ${{ ended }};
            /scripts/countdone.sh ${{ len(pod.containers) + len(files) }} && "$0" "$1" "$2"
          - /scripts/http-output.sh
          - ${{ parsed }}
          - ${{ sinkURL(benchmark, params, orElse(file.sink, "defaultWorkloadsOutput")) }}
        env: ${{ env }}
        volumeMounts:
          - {name: helper, mountPath: /scripts/countdone.sh, subPath: countdone.sh}
          - {name: pod-watcher-token, mountPath: /var/run/secrets/kubernetes.io/podwatcher}
          - {name: output-vol, mountPath: /output}
          - {name: output, mountPath: /scripts/http-output.sh, subPath: http-output.sh}
