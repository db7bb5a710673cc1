// Package crdedit says what an edit of a CRD would do to the objects that are stored. It knows no cluster.
package crdedit

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/object"
)

// Risky is false if replacing the installed CRD by the next cannot drop or invalidate anything, whatever is stored.
func Risky(live, next map[string]any) bool {
	e := newEdit(live, next)
	return e.endsServing || len(e.risky) > 0
}

type edit struct {
	live, next  kinds.CRD
	endsServing bool
	// risky are the conversions in which a field may be lost.
	risky     []conversion
	validator structural.Validator
}

func newEdit(live, next map[string]any) *edit {
	e := &edit{live: kinds.ReadCRD(live), next: kinds.ReadCRD(next), validator: structural.Validator{}}
	e.endsServing = len(e.live.Served()) > 0 && len(e.next.Served()) == 0
	beginsPruning := !e.live.Prunes && e.next.Prunes
	e.risky = slices.DeleteFunc(conversions(e.live, e.next), func(c conversion) bool {
		return !beginsPruning && !structural.Narrows(c.from.Schema, c.to.Schema)
	})
	return e
}

// A Loss is a field of a stored object that the edit would drop or make invalid.
type Loss struct {
	Object object.Key
	// Field is a path, as in "spec.ports[0].name". It is empty for the whole object.
	Field string
	// Problem follows the field in a sentence, as in "would be dropped". It never quotes a value.
	Problem string
	// Unchecked means that only a server could tell whether it is a loss.
	Unchecked bool
}

// Losses checks the objects, read in the version of [ReadIn], against the next CRD. It gives at most one loss for each
// field, in order. What only a server could check counts as lost, and what is invalid already does not.
func Losses[O interface{ Content() map[string]any }](live, next map[string]any, stored []O) (losses []Loss) {
	e := newEdit(live, next)
	for _, o := range stored {
		if e.endsServing {
			const problem = "could not be read, as no version would be served"
			losses = append(losses, Loss{Object: object.KeyOf(o.Content()), Problem: problem})
			continue
		}
		for _, c := range e.risky {
			losses = append(losses, e.lossesIn(c, o.Content())...)
		}
	}
	order := func(a, b Loss) int { return cmp.Or(a.Object.Compare(b.Object), cmp.Compare(a.Field, b.Field)) }
	slices.SortStableFunc(losses, order)
	return slices.CompactFunc(losses, func(a, b Loss) bool { return order(a, b) == 0 })
}

func (e *edit) lossesIn(c conversion, held map[string]any) (losses []Loss) {
	key, readIn, where := object.KeyOf(held), object.KindOf(held).Version, ""
	if c.to.Name != readIn {
		where = " in " + c.to.Name
	}
	if c.from.Name != readIn {
		if e.live.HasWebhook {
			problem := "cannot be checked against the new schema of " + c.to.Name + ", as a webhook converts it"
			return []Loss{{Object: key, Problem: problem, Unchecked: true}}
		}
		if e.live.Prunes {
			held, _ = structural.Conform(held, c.from.Schema)
		}
	}
	if e.next.Prunes {
		_, misfits := structural.Conform(held, c.to.Schema)
		for _, field := range misfits.Unknown {
			losses = append(losses, Loss{Object: key, Field: field, Problem: "would be dropped" + where})
		}
	}
	already, invalid := map[structural.Violation]bool{}, map[string]bool{}
	for _, v := range e.validator.Violations(held, c.from.Schema) {
		already[v], invalid[v.Field] = true, invalid[v.Field] || !v.Unchecked
	}
	for _, v := range e.validator.Violations(held, c.to.Schema) {
		switch {
		case already[v] || invalid[v.Field]:
		case v.Unchecked:
			problem := "cannot be checked, and may be invalid" + where + ": it must " + v.Rule
			losses = append(losses, Loss{Object: key, Field: v.Field, Problem: problem, Unchecked: true})
		default:
			losses = append(losses, Loss{Object: key, Field: v.Field, Problem: "would be invalid" + where + ": it must " + v.Rule})
		}
	}
	return losses
}

// ReadIn is the version in which to list a CRD's objects for [Losses]: that of storage if it is served, and else
// the first that is. It reports false if none is.
func ReadIn(live map[string]any) (schema.GroupVersionKind, bool) {
	crd := kinds.ReadCRD(live)
	served := crd.Served()
	if len(served) == 0 {
		return schema.GroupVersionKind{}, false
	}
	isStorage := func(kind schema.GroupVersionKind) bool { return crd.Version(kind.Version).Storage }
	return served[max(0, slices.IndexFunc(served, isStorage))], true
}

// A conversion is one that stored objects will undergo, from a version before the edit to a version after it.
type conversion struct{ from, to kinds.Version }

// conversions leaves out a version that is only added, since no object has to be converted to it.
func conversions(live, next kinds.CRD) (found []conversion) {
	for _, from := range live.Versions {
		stays := next.Version(from.Name).Served
		for _, to := range next.Versions {
			switch {
			case to.Name == from.Name:
				if from.Storage || from.WasStorage || from.Served && to.Served {
					found = append(found, conversion{from, to})
				}
			case next.HasWebhook || !from.Storage:
				// A webhook is trusted to carry each field from one version to another.
			case to.Storage, to.Served && (from.Served && !stays || live.HasWebhook):
				found = append(found, conversion{from, to})
			}
		}
	}
	return found
}
