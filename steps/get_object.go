package steps

import (
	"context"

	"flowd.dev/flowd/engine/step"
)

var getObjectStep = step.Definition{
	Name:   "get-object",
	Doc:    "Reads one object, and waits for it if it does not exist. More than one match is an error.",
	Output: "The object, or nil if it is optional and absent.",
	New:    func() step.Step { return &getObject{} },
}

type getObject struct {
	step.Address
	Optional bool `json:"optional" doc:"Give nil instead of waiting."`
}

func (getObject) Shape() step.Shape     { return step.Shape{Output: step.OutputObject} }
func (s getObject) Needs(n *step.Needs) { n.Read(s.Address) }

func (s getObject) Run(ctx context.Context, call *step.Call) (any, error) {
	found, err := call.Read(ctx, s.Address)
	if err == nil && found == nil && !s.Optional {
		return nil, waitToExist(s.Address)
	}
	return found, err
}
