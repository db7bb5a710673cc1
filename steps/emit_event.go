package steps

import (
	"context"

	"flowd.dev/flowd/engine/step"
)

var emitEventStep = step.Definition{
	Name: "emit-event",
	Doc:  "Records an event on self, or on the workflow if there is no self. A reconcile does not repeat one that the server still holds. One that the server refuses is logged, and the run goes on.",
	New:  func() step.Step { return &emitEvent{Type: "Normal"} },
}

type emitEvent struct {
	Type    string `json:"type" enum:"Normal,Warning" doc:"How it shows in kubectl."`
	Reason  string `json:"reason" required:"true" nonempty:"true" doc:"A CamelCase word."`
	Message string `json:"message" doc:"A sentence for people."`
}

func (emitEvent) Needs(n *step.Needs) { n.Emit() }

func (s emitEvent) Run(ctx context.Context, call *step.Call) (any, error) {
	return nil, call.Emit(ctx, step.Event(s))
}
