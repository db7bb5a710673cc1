package template

import (
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/schema"
)

type mapping struct {
	entries []entry
	// merge is nil without $merge.
	merge *merge
	// computedKeys means that two keys may turn out alike.
	computedKeys bool
	keepsNull    bool
	node         *schema.Node
}

type entry struct {
	key, value part
	place      Place
}

// name returns the entry's key, if that is known at load.
func (e entry) name() (name string, isKnown bool) {
	key, _ := e.key.(constant)
	name, isKnown = key.value.(string)
	return name, isKnown
}

// mapping compiles the entries of a map, and its $merge.
func (c compiler) mapping(n *schema.Node, path string) part {
	c.merging = false
	m, fixed := mapping{node: n, keepsNull: c.keepsNull}, true
	if operand := n.Get(mergeDirective); operand != nil {
		m.merge = c.merge(operand, Child(path, mergeDirective))
		fixed = isConstant(m.merge.operand)
	}
	// Which error a run meets first must not depend on the order of the keys.
	written := slices.SortedStableFunc(slices.Values(n.Entries), func(a, b schema.Entry) int {
		return strings.Compare(a.Key.Written(), b.Key.Written())
	})
	keys := make([]part, len(written))
	for i, w := range written {
		if !slices.Contains(directives, w.Key.Written()) {
			keys[i] = c.key(w.Key, path)
		}
		// A misspelt $for may have meant to declare variables.
		c.Lenient = c.Lenient || keys[i] == broken
	}
	for i, w := range written {
		if keys[i] == nil {
			continue
		}
		e := c.entry(keys[i], w, path)
		m.entries = append(m.entries, e)
		m.computedKeys = m.computedKeys || strings.Contains(w.Key.Written(), opening)
		fixed = fixed && isConstant(e.key) && isConstant(e.value)
	}
	return c.foldIf(fixed, m)
}

func (c compiler) key(n *schema.Node, path string) part {
	*c.weight += len(n.Written())
	text, ok := c.literalKey(n)
	if !ok || n.Kind == schema.Invalid {
		return broken
	}
	pieces, closed := c.pieces(n, text)
	if !closed {
		return broken
	}
	return c.join(n, pieces, path, true)
}

func (c compiler) entry(key part, written schema.Entry, path string) entry {
	e := entry{key: key, value: broken, place: Place{written.Key.Span(), path}}
	name, isKnown := e.name()
	if !isKnown {
		name, c.guide = written.Key.Written(), nil
	} else if c.guide != nil {
		c.keepsNull, c.guide = c.keepsNull || c.guide.KeepsNull(name), c.guide.Key(name)
	}
	if key != broken {
		e.value = c.value(written.Value, Child(path, name))
	}
	return e
}

func (m mapping) eval(scope *expression.Scope) (any, error) {
	out := make(map[string]any, len(m.entries))
	if m.merge != nil {
		if err := m.merge.into(out, scope); err != nil {
			return nil, err
		}
	}
	var seen map[string]bool
	if m.computedKeys {
		seen = make(map[string]bool, len(m.entries))
	}
	for _, e := range m.entries {
		key, err := e.key.eval(scope)
		if err != nil {
			return nil, err
		}
		name, kept := key.(string)
		if !kept {
			continue
		}
		result, err := e.value.eval(scope)
		switch {
		case err != nil:
			return nil, err
		case result == value.Omit:
			continue
		case seen[name]:
			return nil, e.place.Errorf("two keys are both %s", Quote(name))
		case seen != nil:
			seen[name] = true
		}
		if out[name] = result; !m.keepsNull {
			out[name] = nullAsNil(result)
		}
	}
	return out, nil
}

type list struct {
	items []listItem
	node  *schema.Node
}

// A listItem is repeated if it has a loop.
type listItem struct {
	loop *Loop
	body part
	// weight is charged for each repeat.
	weight int
}

func (c compiler) list(n *schema.Node, path string) part {
	if c.guide != nil {
		c.guide = c.guide.Item()
	}
	items, fixed := make([]listItem, len(n.Items)), true
	for i, item := range n.Items {
		items[i] = c.listItem(item, fmt.Sprintf("%s[%d]", path, i))
		fixed = fixed && items[i].loop == nil && isConstant(items[i].body)
	}
	return c.foldIf(fixed, list{items, n})
}

func (c compiler) listItem(n *schema.Node, path string) listItem {
	head := n.Get(forDirective)
	if head == nil {
		return listItem{body: c.value(n, path)}
	}
	if !slices.ContainsFunc(n.Entries, isContent) {
		c.Problems.Add(keyOf(n, forDirective).Span(), "$for has nothing to repeat").Hint =
			"put the item's keys, $merge or $value beside it"
	}
	loop := c.Loop(head, Child(path, forDirective))
	c.Context = c.Within(loop)
	c = c.weighing()
	body := c.directed(n, path)
	return listItem{loop, body, valueBytes + *c.weight}
}

func (l list) eval(scope *expression.Scope) (any, error) {
	out := make([]any, 0, len(l.items))
	for _, item := range l.items {
		add := func(_, _ any, scope *expression.Scope) error {
			result, err := item.body.eval(scope)
			if result != value.Omit {
				out = append(out, nullAsNil(result))
			}
			if item.loop != nil && result != value.Omit && err == nil {
				err = item.loop.over.place.wrap(scope.Env().Budget.Keep(item.weight))
			}
			return err
		}
		var err error
		if item.loop == nil {
			err = add(nil, nil, scope)
		} else {
			err = item.loop.each(scope, add)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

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
	case scoped:
		return scoped{p.bindings, without(p.body, path, drop)}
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
