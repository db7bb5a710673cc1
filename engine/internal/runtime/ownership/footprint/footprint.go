// Package footprint notes what a setter of fields holds of an object, so that it can be given the same in a copy whose
// managedFields a restore has dropped. It does no I/O.
package footprint

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// Take notes each value of a manager's that only setters hold, and each such map, list or item on the way to one.
// The outer come before the inner.
func Take(whole map[string]any, held fieldset.Set) (prints []progress.Print) {
	_, others := split(fieldset.Of(whole))
	theirs := others.All()
	for _, leaf := range held.Leaves() {
		for end := 1; end <= len(leaf); end++ {
			path := leaf[:end]
			// Leaves come in order, so what was noted on the way to this one encloses the last.
			noted := len(prints) > 0 && encloses(path, prints[len(prints)-1].Path)
			if !noted && theirs.At(path...) == nil {
				prints = append(prints, progress.Print{Path: path, Digest: digest(path.In(whole))})
			}
		}
	}
	return prints
}

// Reclaim gives a manager that holds nothing what is still as it was noted, and reports whether anything is.
func Reclaim(whole map[string]any, managed fieldset.Managed, manager string, prints []progress.Print) (fieldset.Managed, bool) {
	setters, others := split(managed)
	intact := func(p progress.Print) bool {
		// One holder is whoever made the copy. A second has set the value since.
		holders := lo.CountBy(others, func(entry any) bool { return fieldset.Managed{entry}.All().At(p.Path...) != nil })
		return holders <= 1 && p.Digest == digest(p.Path.In(whole))
	}
	var taken []fieldset.Path
	var held fieldset.Set
	for at := 0; at < len(prints); at++ {
		p, inner := prints[at], within(prints, at)
		switch {
		case len(inner) == 0 && intact(p):
			taken, held = append(taken, p.Path), held.With(p.Path, nil)
		case len(inner) == 0:
		case !isItem(p.Path):
			// The defaults in it go too, as they may be invalid without the rest.
			if intact(p) {
				taken = append(taken, p.Path)
			}
		case lo.EveryBy(leavesOf(inner), intact):
			taken, held = append(taken, p.Path), held.With(append(slices.Clip(p.Path), "."), nil)
		default:
			// An item goes whole or not at all.
			at += len(inner)
		}
	}
	if len(held) == 0 {
		return managed, false
	}
	given := others.GivenTo(manager, value.String(whole, "apiVersion"), taken)
	own := maps.Clone(value.Map(given[len(given)-1]))
	own["fieldsV1"] = map[string]any(held)
	return slices.Concat(given[:len(given)-1], setters, fieldset.Managed{own}), true
}

func split(managed fieldset.Managed) (setters, others fieldset.Managed) {
	return lo.FilterReject(managed, func(entry any, _ int) bool { return mark.SetsFields(value.String(entry, "manager")) })
}

// within gives the prints that the one at an index encloses.
func within(prints []progress.Print, at int) []progress.Print {
	end := at + 1
	for end < len(prints) && encloses(prints[at].Path, prints[end].Path) {
		end++
	}
	return prints[at+1 : end]
}

func leavesOf(prints []progress.Print) []progress.Print {
	return lo.Filter(prints, func(_ progress.Print, at int) bool { return len(within(prints, at)) == 0 })
}

func encloses(outer, inner fieldset.Path) bool {
	return len(outer) < len(inner) && slices.Equal(outer, inner[:len(outer)])
}

func isItem(path fieldset.Path) bool { return strings.HasPrefix(path[len(path)-1], "k:") }

func digest(v any) string {
	text, _ := json.Marshal(v) // Plain values always marshal.
	return value.Hash(string(text))[:16]
}
