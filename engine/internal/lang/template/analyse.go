package template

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

	// guarded gives a value that is left out unless its condition holds.
	guarded(guarded) V
	// named gives a domain that has one more variable.
	named(Binding) domain[V]
	// repeat gives a domain for each item of a loop that is to be looked at, and what it knows of the number of items.
	// That is the zero V if a run has each of them exactly once.
	repeat(*Loop) (bodies []domain[V], count V)

	list(list, []itemOf[V]) V
	// mapping is given the operand of $merge, which is the zero V if there is none, and the map's own entries.
	mapping(m mapping, merged V, entries []entryOf[V]) V
}

type itemOf[V any] struct {
	written      part
	value, count V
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
	case joined:
		return d.text(p)
	case captured:
		return d.captured(p)
	case guarded:
		return d.guarded(p)
	case scoped:
		for _, b := range p.bindings {
			d = d.named(b)
		}
		return analyse(d, p.body)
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
	return d.expression(p.(whole))
}

func analyseItems[V any](d domain[V], l list) (items []itemOf[V]) {
	for _, item := range l.items {
		bodies, count := []domain[V]{d}, *new(V)
		if item.loop != nil {
			bodies, count = d.repeat(item.loop)
		}
		for _, inner := range bodies {
			items = append(items, itemOf[V]{item.body, analyse(inner, item.body), count})
		}
	}
	return items
}
