description: What is added to a workload's object, and to its Pod.
imports: [../spec.yaml]
functions:
  hasPod(object): ${{ object.kind in ["Pod", "Job", "StatefulSet"] }}

  podOf(object): '${{ object.kind == "Pod" ? object.spec : object.spec.template.spec }}'

  roleOf(object): ${{ orElse(object.metadata.annotations.role, "helper") }}

  # Whether its Pod waits for the others' init containers.
  syncs(object): ${{ hasPod(object) && "sync" in object.metadata.annotations }}

  # An added container shares files with the workload, so it follows the first container. Where that may be root, it asks for
  # nothing. Otherwise it runs as the same user, within the restricted level of Pod Security.
  securityOf(pod, params):
    $let:
      workload: ${{ merge(pod.securityContext, pod.containers[0].securityContext) }}
      user: ${{ workload.runAsUser ?? params.helperUser }}
    securityContext:
      $if: ${{ workload.runAsNonRoot == true }}
      runAsNonRoot: true
      runAsUser: '${{ user == 0 ? omit : user }}'
      runAsGroup: ${{ workload.runAsGroup ?? omit }}
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: '${{ workload.seccompProfile ?? {type: "RuntimeDefault"} }}'

  # The ConfigMaps that the added containers need, each with the name of its volume.
  mountsOf(object, collectors, scripts):
    - {$if: "${{ !isEmpty(collectors) }}", volume: helper, configMap: "${{ scripts.countdone }}"}
    - {$if: "${{ !isEmpty(collectors) }}", volume: output, configMap: "${{ scripts.output }}"}
    - {$if: "${{ syncs(object) }}", volume: ready-script, configMap: "${{ scripts.ready }}"}
    - {$for: collector in collectors, $value: "${{ collector.mount }}"}

  # A patch for the object of instance `number` of the entry `workload`.
  additionsTo(object, workload, number, collectors, mounts, params):
    $let:
      labels:
        $merge: ${{ object.metadata.labels }}
        workloadname: ${{ workload.name }}
        role: ${{ roleOf(object) }}
        syncgroup: ${{ orElse(workload.syncGroup, object.metadata.labels.syncgroup) ?? omit }}
      templateLabels: ${{ merge(labels, object.spec.template.metadata.labels) }}
    metadata:
      labels: '${{ object.kind == "Job" ? templateLabels : labels }}'
      annotations:
        cnsbench.example.com/instance: ${{ workload.name }}/${{ number }}
    spec:
      $if: ${{ hasPod(object) }}
      $value:
        $let:
          pod: ${{ podAdditions(object, workload, number, collectors, mounts, params) }}
        $value: '${{ object.kind == "Pod" ? pod : {template: {metadata: {labels: templateLabels}, spec: pod}} }}'

  podAdditions(object, workload, number, collectors, mounts, params):
    $let:
      pod: ${{ podOf(object) }}
      collects: ${{ !isEmpty(collectors) }}
      env:
        - {$if: '${{ object.kind != "StatefulSet" }}', name: INSTANCE_NUM, value: "${{ string(number) }}"}
        - {$if: '${{ object.kind != "StatefulSet" }}', name: NUM_INSTANCES, value: "${{ string(countOf(workload)) }}"}
    containers:
      - $for: container in pod.containers
        $merge: ${{ withEnv(container, env) }}
        volumeMounts: '${{ concat(container.volumeMounts, collects ? [{name: "output-vol", mountPath: "/output"}] : []) }}'
      - $for: [collector in collectors, container in collector.containers]
        $value: ${{ withEnv(container, env) }}
    initContainers:
      - $for: container in pod.initContainers
        $value: ${{ withEnv(container, env) }}
      - $if: ${{ syncs(object) }}
        name: sync-container
        image: ${{ params.utilityImage }}
        $merge: ${{ securityOf(pod, params) }}
        command:
          - /scripts/ready.sh
          - workloadname%3D${{ workload.name }}
          # A native sidecar never completes.
          - ${{ string(countOf(workload) * count(pod.initContainers, .restartPolicy != "Always")) }}
          - $if: ${{ !isEmpty(workload.syncGroup) }}
            $value: syncgroup%3D${{ workload.syncGroup }}
        volumeMounts:
          - {name: ready-script, mountPath: /scripts/}
          - {name: pod-watcher-token, mountPath: /var/run/secrets/kubernetes.io/podwatcher}
    volumes:
      - {$for: volume in pod.volumes, $value: "${{ volume }}"}
      - {$if: "${{ collects }}", name: output-vol, emptyDir: {}}
      - {$if: "${{ collects || syncs(object) }}", name: pod-watcher-token, secret: {secretName: pod-watcher-token}}
      - $for: mount in mounts
        name: ${{ mount.volume }}
        configMap: {name: "${{ mount.configMap.metadata.name }}", defaultMode: 511} # 0777

  withEnv(container, env):
    $merge: ${{ container }}
    env: ${{ let names = map(env, .name); concat(filter(container.env, .name not in names), env) }}
