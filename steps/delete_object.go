package steps

import (
	"context"

	"flowd.dev/flowd/engine/step"
)

var deleteObjectStep = step.Definition{
	Name:   "delete-object",
	Doc:    "Deletes objects, whoever's they are, and does not wait for them to go. It passes over those that are kept or already being deleted; no match is no error.",
	Output: "A list of what it deleted.",
	New:    func() step.Step { return &deleteObject{} },
}

type deleteObject struct{ step.Target }

func (s deleteObject) Run(ctx context.Context, call *step.Call) (any, error) {
	objects, err := call.List(ctx, s.Address)
	if err != nil {
		return nil, err
	}
	var deleted []step.Object
	errs := make([]error, len(objects))
	for i, o := range objects {
		var did bool
		if did, errs[i] = call.Delete(ctx, o); did {
			deleted = append(deleted, o)
		}
	}
	return asList(deleted), step.Combine(errs)
}
