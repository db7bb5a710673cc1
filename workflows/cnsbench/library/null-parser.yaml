# Prints a result as it is.
apiVersion: v1
kind: ConfigMap
metadata:
  name: null-parser
  namespace: cnsbench-library
  labels: {type: parser}
data:
  print.sh: |
    #!/bin/sh
    exec cat -- "$1"
