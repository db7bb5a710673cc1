package interpreter

import (
	"cmp"
	"math"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A place is where in a run a step is.
type place struct {
	scope *expression.Scope
	// root is the scope in which a file's steps begin.
	root *expression.Scope
	// path is the keys of the steps and items that lead here, and items those of the items alone.
	path, items string
	// record is nil in a plain reconcile.
	record   *progress.Record
	deadline deadline
	cluster  plugin.Remote
	// oneTry means that an onError around this place catches an error that a firing would otherwise retry.
	oneTry bool
	// notYet means that the after of this step, or of one around it, is false. In a firing it never is.
	notYet bool
	// lazy means that the end of this item need not be stored before the next item's effect.
	lazy bool
	// loop is the record of the loop, if the place is an item of one in a firing.
	loop *progress.Record
	// repeats is how many items the loops around the place have, multiplied. It is zero if there are no loops.
	repeats int
}

// step is the place of one of the steps of the list at this place.
func (at place) step(s *program.Step, order int) place {
	if at.record == nil {
		at.path += "/" + s.Key
		return at
	}
	record := progress.Child(&at.record.Steps, s.Key)
	if !record.Ended || record.Let {
		record.Order, record.Let = order, s.Let != nil
	}
	if s.ID == "" && s.Group != nil {
		record.Leaves = s.Group.Leaves
	}
	return at.under(s.Key, record)
}

// item is the place of one item of the loop at this place.
func (at place) item(item template.Item, order, count int) place {
	key := "[" + item.Key + "]"
	at.scope, at.items, at.repeats = item.Scope, at.items+key, min(max(1, at.repeats)*count, math.MaxInt32)
	if at.record == nil {
		at.path += "/" + key
		return at
	}
	record := progress.Child(&at.record.Items, item.Key)
	if !record.Ended {
		record.Order = order
	}
	inner := at.under(key, record)
	inner.loop = at.record
	return inner
}

// isLoop reports whether the record at the place of a step is that of its loop, and not of an item.
func (at place) isLoop(s *program.Step) bool { return s.For != nil && s.Once == nil && at.loop == nil }

// Awaited returns the paths of the steps that await the answer to a request.
func Awaited(p *progress.Progress) map[string]bool {
	paths := map[string]bool{}
	var search func(place)
	search = func(at place) {
		progress.Put(&paths, at.path, at.record.Asked)
		for key, record := range at.record.Steps {
			search(at.under(key, record))
		}
		for key, record := range at.record.Items {
			search(at.under("["+key+"]", record))
		}
		if finally := at.record.Finally; finally != nil {
			search(at.under("finally", &finally.Record))
		}
	}
	for _, f := range p.Firings() {
		search(place{path: f.Seed, record: &f.Record})
	}
	return paths
}

// under keeps the path that a record began with, so that keys and random strings outlast an edit.
func (at place) under(key string, record *progress.Record) place {
	at.path, at.record, at.lazy, at.loop = at.path+"/"+cmp.Or(record.Was, key), record, false, nil
	return at
}
