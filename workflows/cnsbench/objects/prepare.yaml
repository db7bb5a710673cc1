# Adds labels, containers and variables to an `object` of instance `number` of the entry `workload`.
# Gives result.objects: the ConfigMaps that it mounts, and then the object.
- let:
    annotations: ${{ object.metadata.annotations }}
    role: '${{ (annotations.role ?? "") == "" ? "helper" : annotations.role }}'
    count: ${{ workload.count ?? 1 }}
    syncGroup: ${{ workload.syncGroup ?? "" }}
    labels:
      $merge: ${{ object.metadata.labels }}
      workloadname: ${{ workload.name }}
      role: ${{ role }}
      syncgroup: '${{ syncGroup == "" ? object.metadata.labels.syncgroup ?? omit : syncGroup }}'
    templateLabels: ${{ merge(labels, object.spec.template.metadata.labels) }}
    hasPod: ${{ object.kind in ["Pod", "Job", "StatefulSet"] }}
    pod: '${{ !hasPod ? nil : object.kind == "Pod" ? object.spec : object.spec.template.spec }}'

    annotatedFile:
      - $if: ${{ (annotations.outputFile ?? "") != "" }}
        filename: ${{ annotations.outputFile }}
        parser: ${{ annotations.parser }}
        sink: ${{ self.spec.workloadsOutput }}
    files: >-
      ${{ !hasPod ? [] : len(workload.outputFiles) == 0 ? annotatedFile
        : filter(workload.outputFiles, ((.target ?? "") == "" ? "workload" : .target) == role) }}

- id: outputs
  for: index, file in files
  uses: ./output-containers.yaml
  with:
    files: ${{ files }}
    index: ${{ index }}
    ownContainers: ${{ len(pod.containers) }}
    bundled: ${{ bundled }}

- let:
    outputs: ${{ map(steps.outputs, .result) }}
    collects: ${{ len(outputs) > 0 }}
    syncs: ${{ hasPod && "sync" in annotations }}
    env:
      - {$if: '${{ object.kind != "StatefulSet" }}', name: INSTANCE_NUM, value: "${{ string(number) }}"}
      - {$if: '${{ object.kind != "StatefulSet" }}', name: NUM_INSTANCES, value: "${{ string(count) }}"}
    envNames: ${{ map(env, .name) }}

    ownContainers:
      - $for: container in pod.containers
        $merge: ${{ container }}
        volumeMounts: '${{ concat(container.volumeMounts, collects ? [{name: "output-vol", mountPath: "/output"}] : []) }}'
    syncContainer:
      - $if: ${{ syncs }}
        name: sync-container
        image: ${{ params.utilityImage }}
        command:
          - /scripts/ready.sh
          - workloadname%3D${{ workload.name }}
          - ${{ string(count * len(pod.initContainers)) }}
          - '${{ syncGroup == "" ? omit : "syncgroup%3D" + syncGroup }}'
        volumeMounts:
          - {name: ready-script, mountPath: /scripts/}
          - {name: pod-watcher-token, mountPath: /var/run/secrets/kubernetes.io/podwatcher}
    volumes:
      - {$if: "${{ collects }}", name: output-vol, emptyDir: {}}
      - {$if: "${{ collects || syncs }}", name: pod-watcher-token, secret: {secretName: pod-watcher-token}}
      - {$for: mount in mounts, name: "${{ mount.volume }}", configMap: {name: "${{ mount.configMap.metadata.name }}", defaultMode: 511}} # 0777
    mounts:
      - {$if: "${{ collects }}", volume: helper, configMap: "${{ scripts.countdone }}"}
      - {$if: "${{ collects }}", volume: output, configMap: "${{ scripts.output }}"}
      - {$if: "${{ syncs }}", volume: ready-script, configMap: "${{ scripts.ready }}"}
      - {$for: output in outputs, volume: "${{ output.volume }}", configMap: "${{ output.parser }}"}

    containers:
      - $for: container in concat(ownContainers, flatten(map(outputs, .containers)))
        $merge: ${{ container }}
        env: ${{ concat(filter(container.env, .name not in envNames), env) }}
    initContainers:
      - $for: container in pod.initContainers
        $merge: ${{ container }}
        env: ${{ concat(filter(container.env, .name not in envNames), env) }}
    podSpec:
      containers: ${{ containers }}
      initContainers: ${{ concat(initContainers, syncContainer) }}
      volumes: ${{ concat(pod.volumes, volumes) }}

    additions:
      metadata:
        labels: '${{ object.kind == "Job" ? templateLabels : labels }}'
        annotations:
          cnsbench.example.com/instance: ${{ workload.name }}/${{ number }}
      spec: '${{ !hasPod ? omit : object.kind == "Pod" ? podSpec : {template: {metadata: {labels: templateLabels}, spec: podSpec}} }}'

- id: result
  let:
    objects: ${{ concat(map(mounts, .configMap), [merge(object, additions)]) }}
