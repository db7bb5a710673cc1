package input

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// Type returns the keys that the step's input may have, at any depth. The caller may change its Fields.
func (in *Input) Type() *typecheck.Type {
	return in.shape.typeOf(in.definition.Name+" ", typesBegun{})
}

// typesBegun lets a type contain itself.
type typesBegun map[*shape]*typecheck.Type

func (s *shape) typeOf(name string, begun typesBegun) *typecheck.Type {
	if s = s.pointee(); s.typ == selectorType {
		return typecheck.LabelSelector()
	}
	if t, isBegun := begun[s]; isBegun {
		return t
	}
	t := &typecheck.Type{Name: strings.TrimRight(name, ". ")}
	begun[s] = t
	defer delete(begun, s)
	switch s.kind {
	case list:
		t.Sort, t.Item = typecheck.List, s.element.typeOf(t.Name+"[].", begun)
	case dictionary:
		t.Sort, t.Open, t.Item = typecheck.Map, true, s.element.typeOf(name+"*.", begun)
	case record:
		t.Sort, t.Fields = typecheck.Map, map[string]*typecheck.Type{}
		for _, f := range s.fields {
			t.Fields[f.Name] = f.shape.typeOf(name+f.Name+".", begun)
		}
	default:
		return nil
	}
	return t
}

// Eager returns the `with` without the inputs that see variables of the step's own.
func (in *Input) Eager() *schema.Node {
	eager := *in.root.node
	eager.Entries = slices.DeleteFunc(slices.Clone(eager.Entries), func(entry schema.Entry) bool {
		f := in.shape.field(entry.Key.Written())
		return f != nil && f.shape.suppliesVariables(f.Vars, map[*shape]bool{})
	})
	return &eager
}

func (s *shape) suppliesVariables(own []string, seen map[*shape]bool) bool {
	if len(own) > 0 || s == nil || seen[s] {
		return len(own) > 0
	}
	seen[s] = true
	return s.element.suppliesVariables(nil, seen) ||
		slices.ContainsFunc(s.fields, func(f *field) bool { return f.shape.suppliesVariables(f.Vars, seen) })
}
