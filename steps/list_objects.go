package steps

import (
	"context"

	"flowd.dev/flowd/engine/step"
)

var listObjectsStep = step.Definition{
	Name:   "list-objects",
	Doc:    "Reads the objects at an address.",
	Output: "A list, sorted by namespace and name.",
	New:    func() step.Step { return &listObjects{} },
}

type listObjects struct{ step.Address }

func (listObjects) Shape() step.Shape     { return step.Shape{Output: step.OutputList} }
func (s listObjects) Needs(n *step.Needs) { n.Read(s.Address) }

func (s listObjects) Run(ctx context.Context, call *step.Call) (any, error) {
	found, err := call.List(ctx, s.Address)
	return asList(found), err
}
