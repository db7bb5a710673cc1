// Package workflowcrd is the Workflow as the API server knows it.
package workflowcrd

import _ "embed"

// Finalizer keeps a deleted Workflow until its subjects have been released.
const Finalizer = "flowd.dev/release"

// PolicyName is that of the admission policy and its binding.
const PolicyName = "flowd-workflow-author"

var (
	// CRD is the CustomResourceDefinition, as YAML.
	//go:embed crd.yaml
	CRD string
	// Policy is the ValidatingAdmissionPolicy that keeps authors from gaining rights, and its binding.
	//go:embed policy.yaml
	Policy string
)
