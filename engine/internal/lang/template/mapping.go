package template

import (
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
	m, fixed := mapping{node: n}, true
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
		c.guide = c.guide.Key(name)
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
		out[name] = nullAsNil(result)
	}
	return out, nil
}
