apiVersion: v1
kind: Secret
metadata:
  name: {{ quote .Release.Name }}
data:
  password: {{ randAlphaNum 32 | b64enc }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote .Release.Name }}
spec:
  selector:
    matchLabels: {example.com/cache: {{ quote .Release.Name }}}
  template:
    metadata:
      labels: {example.com/cache: {{ quote .Release.Name }}}
    spec:
      containers:
        - name: cache
          image: {{ .Values.image }}:{{ .Chart.AppVersion }}
          args: [--requirepass, $(PASSWORD), --maxmemory, {{ int .Values.megabytes }}mb]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ quote .Release.Name }}, key: password}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
spec:
  selector: {example.com/cache: {{ quote .Release.Name }}}
  ports: [{port: 6379}]
