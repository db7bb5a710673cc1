package steps

import (
	"cmp"
	"context"
	"errors"

	"flowd.dev/flowd/engine/step"
)

var failStep = step.Definition{
	Name: "fail",
	Doc:  "Fails the run, which then rests until something that it read changes.",
	New:  func() step.Step { return &fail{} },
}

type fail struct {
	Reason  string `json:"reason" anyof:"why" doc:"A CamelCase word for the condition and the event."`
	Message string `json:"message" anyof:"why" doc:"A sentence for people. The default is the reason."`
	Retry   bool   `json:"retry" doc:"Also try again with back-off. An enclosing once begins anew; a tick ends as failed."`
}

func (fail) Needs(*step.Needs) {}

func (s fail) Run(context.Context, *step.Call) (any, error) {
	cause := errors.New(cmp.Or(s.Message, s.Reason))
	if s.Retry {
		return nil, step.StartOver(s.Reason, cause)
	}
	return nil, step.Terminal(s.Reason, cause)
}
