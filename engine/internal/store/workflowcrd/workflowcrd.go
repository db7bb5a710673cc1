// Package workflowcrd holds the CRD of the Workflow resource, and the admission policy that goes with it.
package workflowcrd

import _ "embed"

// Finalizer keeps a deleted Workflow until its subjects have been released.
const Finalizer = "flowd.dev/release"

// PolicyName is the name of the admission policy and of its binding.
const PolicyName = "flowd-workflow-author"

var (
	// CRD is the CustomResourceDefinition, as YAML.
	//go:embed crd.yaml
	CRD string
	// Policy is the ValidatingAdmissionPolicy that keeps authors from gaining rights, and its binding.
	//go:embed policy.yaml
	Policy string
)

// Manifests is all that a cluster needs before flowd runs Workflow resources.
func Manifests() string { return CRD + "---\n" + Policy }
