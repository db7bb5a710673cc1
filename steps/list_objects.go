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

type listObjects struct {
	step.Address
	Owned bool `json:"owned" doc:"Only the objects that the subject owns, in any namespace unless one is given. With no kind, those of all kinds."`
}

// Validate lets owned objects be picked without a kind.
func (s listObjects) Validate() error {
	if s.Owned && s.Kind == "" && s.APIVersion == "" {
		s.APIVersion, s.Kind = "any", "any"
	}
	return s.Address.Validate()
}

func (listObjects) Shape() step.Shape { return step.Shape{Output: step.OutputList} }

func (s listObjects) Needs(n *step.Needs) {
	if s.Owned {
		n.ReadOwned(s.Address)
	} else {
		n.Read(s.Address)
	}
}

func (s listObjects) Run(ctx context.Context, call *step.Call) (any, error) {
	list := call.List
	if s.Owned {
		list = call.ListOwned
	}
	found, err := list(ctx, s.Address)
	return asList(found), err
}
