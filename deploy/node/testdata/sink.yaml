# A web server. Each POST to /cgi-bin/log/PATH adds a line to /received, with the path and the body less its spaces.
# The virtual machine has no DNS, so the Service has a fixed address, which is in kind's range too.
apiVersion: v1
kind: Namespace
metadata: {name: sink}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sink, namespace: sink}
---
apiVersion: v1
kind: Service
metadata: {name: sink, namespace: sink}
spec:
  clusterIP: 10.96.0.80
  selector: {app: sink}
  ports: [{name: http, port: 80}, {name: other, port: 81, targetPort: 80}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sink, namespace: sink}
data:
  log: |
    #!/bin/sh
    printf '%s %s\n' "$PATH_INFO" "$(head -c "$CONTENT_LENGTH" | tr -d ' \n')" >>/tmp/received
    printf 'Content-Type: text/plain\r\n\r\n'
---
apiVersion: v1
kind: Pod
metadata: {name: sink, namespace: sink, labels: {app: sink}}
spec:
  serviceAccountName: sink
  containers:
    - name: sink
      image: localhost/tools:test
      command: [sh, -c, "touch /tmp/received && exec httpd -f -h /tmp"]
      startupProbe: {tcpSocket: {port: 80}, periodSeconds: 2, failureThreshold: 300}
      volumeMounts: [{name: script, mountPath: /tmp/cgi-bin}]
  volumes:
    - {name: script, configMap: {name: sink, defaultMode: 493}} # 0755
