# Lets the helper containers see their own and each other's Pods. Apply it in each namespace that has Benchmarks.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pod-watcher}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: pod-watcher-token
  annotations: {kubernetes.io/service-account.name: pod-watcher}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pod-watcher}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pod-watcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pod-watcher}
subjects: [{kind: ServiceAccount, name: pod-watcher}]
