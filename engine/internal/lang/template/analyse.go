package template

import "flowd.dev/flowd/engine/internal/data/value"

// A domain says what is known of a template's parts before a run, as values of type V. It gives a meaning to each
// leaf, and to each way of joining parts; [analyse] does the walking. The domains are sketcher (what is known at
// load), estimator (what follows from partly known variables), typer (the type) and tracer (the steps that bear on it).
//
// A domain carries its own variables, so a loop's body is analysed in a new one.
type domain[V any] interface {
	constant(constant) V
	expression(whole) V
	text(joined) V
	captured(captured) V

	// test says whether a condition may hold, and whether it must.
	test(*Condition) (may, must bool)
	// optional gives a value that is left out unless the condition holds.
	optional(V, *Condition) V
	// repeat gives a domain for each item of a loop that is to be looked at.
	repeat(*Loop) ([]domain[V], repetition[V])

	list(list, []itemOf[V]) V
	// mapping is given the operand of $merge, which is the zero V if there is none, and the map's own entries.
	mapping(m mapping, merged V, entries []entryOf[V]) V
}

// A repetition says how often a list's item occurs. The zero value is exactly once.
type repetition[V any] struct {
	// uncertain is true if a run may have the item any number of times.
	uncertain bool
	// count is what the domain knows of that number.
	count V
}

type itemOf[V any] struct {
	repetition[V]
	written part
	value   V
}

type entryOf[V any] struct {
	written    entry
	key, value V
}

// analyse is eval for values that are only partly known.
func analyse[V any](d domain[V], p part) V {
	switch p := p.(type) {
	case constant:
		return d.constant(p)
	case whole:
		return d.expression(p)
	case joined:
		return d.text(p)
	case captured:
		return d.captured(p)
	case guarded:
		switch may, must := d.test(p.condition); {
		case must:
			return analyse(d, p.body)
		case may:
			return d.optional(analyse(d, p.body), p.condition)
		}
		return d.constant(constant{value: value.Omit})
	case list:
		return d.list(p, analyseItems(d, p))
	case mapping:
		var merged V
		if p.merge != nil {
			merged = analyse(d, p.merge.operand)
		}
		entries := make([]entryOf[V], len(p.entries))
		for i, e := range p.entries {
			entries[i] = entryOf[V]{e, analyse(d, e.key), analyse(d, e.value)}
		}
		return d.mapping(p, merged, entries)
	}
	// A broken part is as unknown as an expression that did not compile.
	return d.expression(whole{embedded: &embedded{}})
}

func analyseItems[V any](d domain[V], l list) (items []itemOf[V]) {
	for _, item := range l.items {
		bodies, times := []domain[V]{d}, repetition[V]{}
		if item.loop != nil {
			bodies, times = d.repeat(item.loop)
		}
		for _, inner := range bodies {
			items = append(items, itemOf[V]{times, item.body, analyse(inner, item.body)})
		}
	}
	return items
}
