package main

import (
	"context"
	"fmt"

	"flowd.dev/flowd/engine/step"
)

var requireKeyStep = step.Definition{
	Name:   "example.com/require-key",
	Doc:    "Waits until a ConfigMap holds a key.",
	Output: "The key's value.",
	New:    func() step.Step { return &requireKey{ConfigMap: "settings"} },
}

type requireKey struct {
	ConfigMap string `json:"configMap" nonempty:"true" doc:"Name of a ConfigMap in the namespace of self."`
	Key       string `json:"key" required:"true" doc:"Key to wait for."`
}

func (s requireKey) Run(ctx context.Context, call *step.Call) (any, error) {
	// The read is tracked even if it finds nothing, so creating the ConfigMap wakes the run.
	found, err := call.Read(ctx, step.Address{APIVersion: "v1", Kind: "ConfigMap", Name: s.ConfigMap})
	if err != nil {
		return nil, err
	}
	if value, ok := step.Field(found, "data", s.Key); ok {
		return value, nil
	}
	return nil, step.Wait("KeyMissing", fmt.Sprintf("ConfigMap %s has no key %q yet", s.ConfigMap, s.Key))
}

// Needs lets flowd rbac work out the rights of a workflow that uses the step.
func (s requireKey) Needs(needs *step.Needs) {
	needs.Read(step.Address{APIVersion: "v1", Kind: "ConfigMap", Name: s.ConfigMap})
}
