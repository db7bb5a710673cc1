package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"flowd.dev/flowd/engine/step"
)

var deleteObjectStep = step.Definition{
	Name:   "delete-object",
	Doc:    "Deletes objects, whoever's they are, and does not wait for them to go. It passes over those that are kept or already being deleted; no match is no error.",
	Output: "A list of what it deleted: of each object `apiVersion`, `kind`, and in `metadata` its `name`, `namespace` and `uid`.",
	New:    func() step.Step { return &deleteObject{} },
}

type deleteObject struct {
	step.Target
	Oldest *int `json:"oldest" doc:"Delete only this many: the oldest by creation time, and of equals the first by name. Only in a tick or under once."`
}

func (s deleteObject) Validate() error {
	if s.Oldest != nil && *s.Oldest < 0 {
		return errors.New("oldest cannot be negative")
	}
	return s.Target.Validate()
}

func (s deleteObject) Unrepeatable() string {
	if s.Oldest != nil {
		return "deleting the oldest"
	}
	return ""
}

func (deleteObject) Shape() step.Shape     { return step.Shape{Output: step.OutputList} }
func (s deleteObject) Needs(n *step.Needs) { n.Delete(s.Address) }

func (s deleteObject) Run(ctx context.Context, call *step.Call) (any, error) {
	matches, err := call.List(ctx, s.Address)
	if err != nil {
		return nil, err
	}
	planned, err := step.Remember(call, func() ([]reference, error) { return referencesTo(s.choose(matches, call.Kept)), nil })
	if err != nil {
		return nil, err
	}
	live, err := recall(ctx, call, s.Address, matches, planned)
	if err != nil {
		return nil, err
	}
	apiVersion, kind := s.APIVersion, s.Kind
	if s.IsSelf() {
		apiVersion, kind = textAt(call.Self(), "apiVersion"), textAt(call.Self(), "kind")
	}
	matching, deleted, errs := byUID(matches), []any{}, make([]error, len(planned))
	for i, r := range planned {
		// One that has gone was deleted by an earlier attempt. One that has stopped matching since is spared.
		gone := live[r.UID] == nil || isTerminating(live[r.UID])
		if !gone && matching[r.UID] != nil {
			gone, errs[i] = call.Delete(ctx, matching[r.UID])
		}
		if gone {
			identity := metadata(r.Namespace, r.Name, nil)
			identity["uid"] = r.UID
			deleted = append(deleted, step.Object{"apiVersion": apiVersion, "kind": kind, "metadata": identity})
		}
	}
	return deleted, step.Combine(errs)
}

func (s deleteObject) choose(matches []step.Object, kept func(step.Object) bool) []step.Object {
	chosen := slices.DeleteFunc(slices.Clone(matches), func(o step.Object) bool { return isTerminating(o) || kept(o) })
	if s.Oldest == nil {
		return chosen
	}
	slices.SortStableFunc(chosen, func(a, b step.Object) int {
		return cmp.Or(compareAt(a, b, "metadata", "creationTimestamp"), compareAt(a, b, "metadata", "name"))
	})
	return chosen[:min(*s.Oldest, len(chosen))]
}
