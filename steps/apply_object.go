package steps

import (
	"context"
	"fmt"

	"flowd.dev/flowd/engine/step"
)

var applyObjectStep = step.Definition{
	Name:        "apply-object",
	Doc:         "Makes objects exist as given, by server-side apply, owned by the subject.",
	Output:      "The live object, or with `objects` the list of them. One that `after` keeps from being made is nil.",
	New:         func() step.Step { return &applyObject{Update: "always"} },
	OnlyApplies: true,
}

type applyObject struct {
	Object  step.Object     `json:"object" oneof:"what" nulls:"kept" doc:"The object. Its namespace defaults to that of self."`
	Objects []step.Object   `json:"objects" oneof:"what" nulls:"kept" doc:"Several objects, applied in this order. One that fails does not hold up the others."`
	Keep    bool            `json:"keep" doc:"Never delete it, and give it up when the subject goes."`
	Adopt   step.Lazy[bool] `json:"adopt" vars:"object" doc:"Take over an object that exists and is no subject's: true, or a condition on the live one."`
	Update  string          `json:"update" enum:"always,never,recreate" doc:"With never, one that exists is used untouched, whoever's it is. With recreate, it is deleted and made again when the manifest changes in a way that the server, a webhook or an admission policy refuses as an update. Someone else's change that cannot be undone is reported, and the object stays."`
	Initial []string        `json:"initial" doc:"Paths of fields that are set when the object is made, and are then left to others, such as spec.replicas."`
}

func (s applyObject) Validate() error {
	for _, path := range s.Initial {
		if err := step.CheckInitial(path); err != nil {
			return fmt.Errorf("initial: %w", err)
		}
	}
	return nil
}

func (applyObject) Shape() step.Shape {
	return step.Shape{Applies: []string{"object", "objects"}, Paths: "initial", Output: step.OutputAsNamed}
}

func (s applyObject) Needs(n *step.Needs) {
	options := step.ApplyOptions{Keep: s.Keep, Update: s.Update}
	if s.Object != nil {
		n.Apply(s.Object, options)
	}
	for _, o := range s.Objects {
		n.Apply(o, options)
	}
}

func (s applyObject) Run(ctx context.Context, call *step.Call) (any, error) {
	objects := s.Objects
	if s.Object != nil {
		objects = []step.Object{s.Object}
	}
	live, err := call.Apply(ctx, objects, step.ApplyOptions{
		Keep: s.Keep, Update: s.Update, Initial: s.Initial,
		Adopt: func(live step.Object) (bool, error) { return s.Adopt.Eval(map[string]any{"object": live}) },
	})
	switch {
	case err != nil:
		return nil, err
	case s.Object != nil:
		return asList(live)[0], nil
	}
	return asList(live), nil
}
