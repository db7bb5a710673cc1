package source

import (
	"testing"

	"flowd.dev/flowd/schema"
)

func TestResourceKeepsAnyText(t *testing.T) {
	const text = "a\x7f \u0085 \u009f \u2028 \ufeff \ufffe 😀"
	var problems schema.Problems
	workflow, ok := Resource(map[string]any{
		"apiVersion": "flowd.dev/v1alpha1", "kind": "Workflow", "metadata": map[string]any{"namespace": "shop", "name": "w"},
		"spec": map[string]any{"description": text},
	}, &problems)
	if !ok || workflow.Spec.Description != text {
		t.Errorf("got %+v, %v", workflow.Workflow, problems.Err())
	}
}
