package template

import "slices"

// Without gives a template that leaves out the entries at some paths of keys, and so does not fail for them. The items
// of a list have the path of the list. Nothing is left out of an expression's result, or from under a computed key.
func (t *Template) Without(drop func(path []string) bool) *Template {
	narrowed := *t
	narrowed.root = without(t.root, nil, drop)
	return &narrowed
}

func without(p part, path []string, drop func([]string) bool) part {
	switch p := p.(type) {
	case guarded:
		return guarded{p.condition, without(p.body, path, drop)}
	case list:
		p.items = slices.Clone(p.items)
		for i, item := range p.items {
			p.items[i].body = without(item.body, path, drop)
		}
		return p
	case mapping:
		narrowed := mapping{computedKeys: p.computedKeys}
		if p.merge != nil {
			narrowed.merge = &merge{without(p.merge.operand, path, drop), p.merge.place}
		}
		for _, e := range p.entries {
			if name, isKnown := e.name(); isKnown {
				inner := append(slices.Clip(path), name)
				if drop(inner) {
					continue
				}
				e.value = without(e.value, inner, drop)
			}
			narrowed.entries = append(narrowed.entries, e)
		}
		return narrowed
	}
	return p
}
