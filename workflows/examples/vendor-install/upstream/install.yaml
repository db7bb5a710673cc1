# This stands for the file that a vendor publishes for kubectl apply. It is used unchanged.
---
apiVersion: v1
kind: Namespace
metadata:
  name: sweeper-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sweeps.sweeper.example.com
spec:
  group: sweeper.example.com
  scope: Cluster
  names: {kind: Sweep, plural: sweeps}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                message: {type: string}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sweeper
  namespace: sweeper-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sweeper
  namespace: sweeper-system
spec:
  selector:
    matchLabels: {app: sweeper}
  template:
    metadata:
      labels: {app: sweeper}
    spec:
      serviceAccountName: sweeper
      containers:
        - name: manager
          image: sweeper/manager:1.4.0
---
apiVersion: sweeper.example.com/v1
kind: Sweep
metadata:
  name: default
spec:
  message: "Swept {{ .Count }} objects."
