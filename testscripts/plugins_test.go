package testscripts

import (
	"context"

	"flowd.dev/flowd/engine/step"
)

// testSteps do what no built-in step does.
var testSteps = []step.Definition{
	{Name: "example.com/panic", Doc: "Panics.", New: func() step.Step { return &panics{} }},
	{Name: "example.com/hang", Doc: "Holds its worker until flowd stops.", New: func() step.Step { return &hangs{} }},
	fileStep,
}

type panics struct {
	Message string `json:"message" doc:"What to panic with."`
}

func (p panics) Run(context.Context, *step.Call) (any, error) { panic(p.Message) }

type hangs struct{}

func (hangs) Run(ctx context.Context, _ *step.Call) (any, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}
