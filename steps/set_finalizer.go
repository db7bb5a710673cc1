package steps

import (
	"context"

	"flowd.dev/flowd/engine/step"
)

var setFinalizerStep = step.Definition{
	Name: "set-finalizer",
	Doc:  "Puts a finalizer on self. It is then the workflow's own: the engine releases it once the subject's teardown and deletes are done.",
	New:  func() step.Step { return &setFinalizer{Present: true} },
}

type setFinalizer struct {
	Finalizer step.Finalizer `json:"finalizer" required:"true" doc:"Its name, which may use only params."`
	Present   bool           `json:"present" doc:"False removes it."`
}

func (setFinalizer) Needs(n *step.Needs) { n.Patch(step.Address{}, nil) }

func (s setFinalizer) Run(ctx context.Context, call *step.Call) (any, error) {
	return nil, call.SetFinalizer(ctx, s.Finalizer, s.Present)
}
