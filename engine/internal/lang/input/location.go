package input

import (
	"cmp"
	"fmt"

	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// A location is a path into an input. It is spelled out only for a message.
type location struct {
	parent *location
	name   string
	// length is that of the list that holds this item, and 0 for a map's entry.
	index, length int

	// These describe the root. The node is nil if the input was left out.
	node  *schema.Node
	place template.Place
}

func (l *location) entry(key string) *location { return &location{parent: l, name: key} }

func (l *location) item(index, length int) *location {
	return &location{parent: l, index: index, length: length}
}

// key is the place of an entry's key, under the path of its map.
func (l *location) key(name string) template.Place {
	return template.Place{Span: l.entry(name).site().key, Path: l.site().Path}
}

// isWritten reports whether the workflow's text has the entry's key.
func (l *location) isWritten() bool { return l.written() != nil }

// written returns the value's node, or nil if it is computed.
func (l *location) written() *schema.Node {
	if l.parent == nil {
		return l.node
	}
	outer := standing(l.parent.written())
	if l.length == 0 {
		return outer.Get(l.name)
	}
	if outer == nil || len(outer.Items) != l.length {
		return nil
	}
	return outer.Items[l.index]
}

// standing returns the value that takes a map's place, or else the node itself. That may be nil.
func standing(n *schema.Node) *schema.Node { return cmp.Or(n.Get("$value"), n) }

// A site is where a location was written or, for a computed value, the expression or $merge that gave it.
type site struct {
	template.Place
	// key is the place of the entry's key, or else the same as the value's.
	key  schema.Span
	node *schema.Node
}

func (l *location) site() site {
	if l.parent == nil {
		s := site{Place: l.place, key: l.place.Span, node: l.node}
		if l.node != nil && l.node.Kind != schema.Map {
			s.Span = l.node.Span()
		}
		return s
	}
	s := l.parent.site()
	outer := standing(s.node)
	s.node, s.key = nil, s.Span
	if l.length > 0 {
		s.Path = fmt.Sprintf("%s[%d]", s.Path, l.index)
		if outer != nil && len(outer.Items) == l.length {
			s.node = outer.Items[l.index]
			s.Span, s.key = s.node.Span(), s.node.Span()
		}
		return s
	}
	s.Path = template.Child(s.Path, l.name)
	if merged := outer.Get("$merge"); merged != nil {
		s.Span, s.key = merged.Span(), merged.Span()
	}
	if outer != nil {
		for _, entry := range outer.Entries {
			if entry.Key.Written() == l.name {
				s.node, s.Span, s.key = entry.Value, entry.Value.Span(), entry.Key.Span()
			}
		}
	}
	// A map's own place begins at its first key, which may have nothing to do with the mistake.
	if s.node != nil && s.node.Kind == schema.Map {
		s.Span = s.key
	}
	return s
}
