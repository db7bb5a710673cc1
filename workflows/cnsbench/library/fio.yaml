# Mixed reads and writes on one PVC for each instance. Set storageClass, or volname to bring a PVC of your own.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fio
  namespace: cnsbench-library
  labels: {type: workload}
  annotations:
    cnsbench.default.image: cnsbench/fio
    cnsbench.default.volname: fio-{{ACTION_NAME}}-{{INSTANCE_NUM}}
    cnsbench.default.pvcsize: 2Gi
    cnsbench.default.fiosize: 1g
    cnsbench.default.rw: randrw
    cnsbench.default.pctread: "70"
    cnsbench.default.blocksize: 4k
    cnsbench.default.iodepth: "16"
    cnsbench.default.seconds: "60"
    # Root can write to any volume, so it is the default.
    cnsbench.default.podSecurity: "{}"
    cnsbench.default.containerSecurity: "{}"
data:
  claim.yaml: |
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: "{{volname}}"
      annotations: {role: volume, duplicate: "true"}
    spec:
      storageClassName: "{{storageClass}}"
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: "{{pvcsize}}"}}
  job.yaml: |
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: fio-{{ACTION_NAME}}-{{INSTANCE_NUM}}
      annotations: {role: workload, duplicate: "true", sync: "true", outputFile: /output/fio.json}
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          securityContext: {{podSecurity}}
          initContainers:
            - name: lay-out
              image: "{{image}}"
              securityContext: {{containerSecurity}}
              command: [fio, --name=lay-out, "--filename=/volume/{{ACTION_NAME}}-{{INSTANCE_NUM}}", "--size={{fiosize}}", --rw=write, --bs=1m, --end_fsync=1]
              volumeMounts: [{name: volume, mountPath: /volume}]
          containers:
            - name: fio
              image: "{{image}}"
              securityContext: {{containerSecurity}}
              command:
                - fio
                - --name={{ACTION_NAME}}
                - --filename=/volume/{{ACTION_NAME}}-{{INSTANCE_NUM}}
                - --size={{fiosize}}
                - --rw={{rw}}
                - --rwmixread={{pctread}}
                - --bs={{blocksize}}
                - --iodepth={{iodepth}}
                - --ioengine=libaio
                - --direct=1
                - --time_based
                - --runtime={{seconds}}
                - --output-format=json
                - --output=/output/fio.json
              volumeMounts: [{name: volume, mountPath: /volume}]
          volumes:
            - name: volume
              persistentVolumeClaim: {claimName: "{{volname}}"}
