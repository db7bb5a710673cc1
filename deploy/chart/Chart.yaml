apiVersion: v2
name: flowd
description: Kubernetes controllers and scheduled jobs, written as YAML workflows.
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
