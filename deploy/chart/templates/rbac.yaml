apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "flowd.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "flowd.metadata" . | nindent 2 }}
rules:
  # The progress of runs.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  # Which replica works on which shard.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "flowd.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: flowd}
subjects:
  - {kind: ServiceAccount, name: flowd, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flowd
  labels:
    {{- include "flowd.labels" . | nindent 4 }}
rules:
  - apiGroups: [flowd.dev]
    resources: [workflows]
    verbs: [get, list, watch, patch]
  - apiGroups: [flowd.dev]
    resources: [workflows/status]
    verbs: [patch]
  # Each workflow acts as an account of its own namespace.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate, list, watch]
  # To see that a namespace is being deleted.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # To see that a claim's volume is kept.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  # The probe that shows a --cascade=orphan which happened while flowd was down.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch, delete]
  # To make sure that the admission policy is there.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get]
  {{- if .Values.rbac.removeOrphanedFinalizers }}
  # To remove flowd's own finalizer where a workflow's account is gone, and to look for kept objects before a delete.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flowd
  labels:
    {{- include "flowd.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flowd}
subjects:
  - {kind: ServiceAccount, name: flowd, namespace: {{ .Release.Namespace | quote }}}
