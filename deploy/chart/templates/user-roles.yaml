apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flowd-view
  labels:
    {{- include "flowd.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [flowd.dev]
    resources: [workflows, workflows/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flowd-edit
  labels:
    {{- include "flowd.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - apiGroups: [flowd.dev]
    resources: [workflows]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
