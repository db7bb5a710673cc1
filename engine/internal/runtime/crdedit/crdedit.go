// Package crdedit says what an edit of a CRD would do to the objects that are stored. It knows no cluster.
package crdedit

import (
	"cmp"
	"fmt"
	"slices"

	"flowd.dev/flowd/engine/internal/data/structural"
	"flowd.dev/flowd/engine/internal/kube"
)

// Risky is false if replacing the installed CRD by the next cannot drop or invalidate anything, whatever is stored.
func Risky(live, next map[string]any) bool {
	return endsServing(live, next) || len(riskyPassages(live, next)) > 0
}

func endsServing(live, next map[string]any) bool {
	return len(kube.KindsDefinedBy(live)) > 0 && len(kube.KindsDefinedBy(next)) == 0
}

func riskyPassages(live, next map[string]any) []passage {
	beginsPruning := !prunes(live) && prunes(next)
	return slices.DeleteFunc(passages(live, next), func(p passage) bool {
		return !beginsPruning && !structural.Narrows(p.from.schema, p.to.schema)
	})
}

// A Loss is a field of a stored object that the edit would drop or make invalid.
type Loss struct {
	Object kube.Key
	// Field is a path, as in "spec.ports[0].name". It is empty for the whole object.
	Field string
	// Problem follows the field in a sentence, as in "would be dropped". It never quotes a value.
	Problem string
}

// Losses holds the objects, read in the version of [ReadIn], against the next CRD. It gives at most one loss for
// each field, in order. What only a server could check counts as lost, and what is invalid already does not.
func Losses(live, next map[string]any, stored []*kube.Object) (losses []Loss) {
	e := edit{live: live, next: next, risky: riskyPassages(live, next)}
	for _, o := range stored {
		if endsServing(live, next) {
			losses = append(losses, Loss{Object: o.Key, Problem: "could not be read, as no version would be served"})
			continue
		}
		for _, p := range e.risky {
			losses = append(losses, e.lossesOn(p, o)...)
		}
	}
	order := func(a, b Loss) int { return cmp.Or(a.Object.Compare(b.Object), cmp.Compare(a.Field, b.Field)) }
	slices.SortStableFunc(losses, order)
	return slices.CompactFunc(losses, func(a, b Loss) bool { return order(a, b) == 0 })
}

type edit struct {
	live, next map[string]any
	risky      []passage
	validator  structural.Validator
}

func (e *edit) lossesOn(p passage, o *kube.Object) (losses []Loss) {
	where := ""
	if p.to.name != o.Kind().Version {
		where = " in " + p.to.name
	}
	held := o.Content()
	if p.from.name != o.Kind().Version {
		if hasWebhook(e.live) {
			return []Loss{{Object: o.Key, Problem: fmt.Sprintf("cannot be checked against the new schema of %s, as a webhook converts it", p.to.name)}}
		}
		if prunes(e.live) {
			held, _ = structural.Conform(held, p.from.schema)
		}
	}
	if prunes(e.next) {
		_, misfits := structural.Conform(held, p.to.schema)
		for _, field := range misfits.Unknown {
			losses = append(losses, Loss{o.Key, field, "would be dropped" + where})
		}
	}
	already, invalid := map[structural.Violation]bool{}, map[string]bool{}
	for _, v := range e.validator.Violations(held, p.from.schema) {
		already[v], invalid[v.Field] = true, invalid[v.Field] || !v.Unchecked
	}
	for _, v := range e.validator.Violations(held, p.to.schema) {
		switch {
		case already[v] || invalid[v.Field]:
		case v.Unchecked:
			losses = append(losses, Loss{o.Key, v.Field, fmt.Sprintf("cannot be checked, and may be invalid%s: it must %s", where, v.Rule)})
		default:
			losses = append(losses, Loss{o.Key, v.Field, fmt.Sprintf("would be invalid%s: it must %s", where, v.Rule)})
		}
	}
	return losses
}
