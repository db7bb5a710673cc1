package steps

import (
	"context"
	"fmt"

	"flowd.dev/flowd/engine/step"
)

func asList(objects []step.Object) []any {
	list := make([]any, len(objects))
	for i, o := range objects {
		list[i] = o
	}
	return list
}

// shaped gives one object, or nil, for an address that can match only one, and otherwise a list.
func shaped(address step.Address, objects []step.Object) any {
	switch {
	case !address.IsSingle():
		return asList(objects)
	case len(objects) == 0:
		return nil
	}
	return objects[0]
}

func waitToExist(address step.Address) error {
	return step.Wait("NotFound", fmt.Sprintf("%s does not exist", address))
}

// changeEach changes every object at a target, whatever becomes of the others, and returns the results.
// It waits for an object that is named and does not exist; a selector may match nothing.
func changeEach(ctx context.Context, call *step.Call, target step.Target, change func(step.Object) (step.Object, error)) ([]step.Object, error) {
	objects, err := call.List(ctx, target.Address)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 && target.IsSingle() && !target.Where.Given() && !target.Selector.Given() {
		return nil, waitToExist(target.Address)
	}
	results, errs := make([]step.Object, len(objects)), make([]error, len(objects))
	for i, o := range objects {
		results[i], errs[i] = change(o)
	}
	return results, step.Combine(errs)
}
