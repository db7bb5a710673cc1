# Scale scripts. The operation's service account needs get on the target, and patch on its scale subresource.
apiVersion: v1
kind: ConfigMap
metadata:
  name: scale-statefulset
  namespace: cnsbench-library
  labels: {type: scale}
data:
  scale.sh: |
    #!/bin/sh
    exec kubectl scale "statefulset/$1" --replicas="$2"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scale-deployment
  namespace: cnsbench-library
  labels: {type: scale}
data:
  scale.sh: |
    #!/bin/sh
    exec kubectl scale "deployment/$1" --replicas="$2"
