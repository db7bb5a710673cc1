package typecheck

import (
	"maps"
	"slices"

	"github.com/samber/lo"
)

// maxLayers keeps the work in bounds. A value that may have more shapes is unknown.
const maxLayers = 256

// anything stands for an unknown type beside known ones, so that what is known of those is not lost.
var anything = &Type{Sort: Scalar | List | Map, Open: true}

// Union returns the type of a value that may be of any of these.
func Union(types ...*Type) *Type {
	if len(types) == 1 && len(types[0].choices()) == 1 {
		return types[0].choices()[0]
	}
	union, layers, seen := &Type{}, 0, map[*Type]bool{}
	for _, t := range types {
		for _, choice := range t.orAnything().choices() {
			if seen[choice] {
				continue
			}
			if layers += 1 + len(choice.merged); layers > maxLayers {
				return nil
			}
			seen[choice], union.Sort, union.either = true, union.Sort|choice.Sort, append(union.either, choice)
		}
	}
	switch {
	case len(union.either) != 1:
		return union
	case seen[anything]:
		return nil
	}
	return union.either[0]
}

func (t *Type) orAnything() *Type {
	if t == nil {
		return anything
	}
	return t
}

// Merging returns the type of a map that also has the keys of each source, which is a map or a list of them.
func (t *Type) Merging(sources ...*Type) *Type {
	made := *t
	for _, source := range sources {
		for _, layer := range slices.Concat(source.layers(), source.items().layers()) {
			if layer.Sort&Map != 0 && !slices.Contains(made.merged, layer) {
				made.merged = append(made.merged, layer)
			}
		}
		if len(made.merged) >= maxLayers {
			made.merged = []*Type{anything}
			break
		}
	}
	return &made
}

// choices returns the types that a union stands for, or else the type itself. An unknown one has none.
func (t *Type) choices() []*Type {
	if t == nil {
		return nil
	}
	if t.either != nil || t.Sort == 0 {
		return t.either
	}
	return []*Type{t}
}

// layers returns each type that a part of the value may come from: the choices, and the maps merged into those.
func (t *Type) layers() (layers []*Type) {
	for _, choice := range t.orAnything().choices() {
		layers = append(append(layers, choice), choice.merged...)
	}
	return layers
}

// Field returns the type of a map's value. It reports false if the value cannot have that key.
func (t *Type) Field(name string) (_ *Type, possible bool) {
	if t == nil || t.Sort == 0 {
		return t, true
	}
	var found []*Type
	for _, layer := range t.layers() {
		if layer.Sort&Map == 0 {
			continue
		}
		if field, known := layer.Fields[name]; known {
			found = append(found, field)
		} else if layer.Open {
			found = append(found, layer.other(name))
		}
	}
	return Union(found...), len(found) > 0
}

// FieldNames returns the keys that the value is known to take, sorted.
func (t *Type) FieldNames() (names []string) {
	for _, layer := range t.layers() {
		names = slices.AppendSeq(names, maps.Keys(layer.Fields))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// declares reports whether some shape of the value has a key by name, and not only because it is open.
func (t *Type) declares(name string) bool {
	return slices.ContainsFunc(t.layers(), func(layer *Type) bool { return lo.HasKey(layer.Fields, name) })
}

// items returns the type of the value's items, if it is a list.
func (t *Type) items() *Type { return t.partsOf(List) }

// Element returns the type of a list's items or a map's values.
func (t *Type) Element() *Type { return t.partsOf(List | Map) }

// partsOf returns the type of what an index gives, going by the value's shapes of some sorts.
func (t *Type) partsOf(sorts Sort) *Type {
	var found []*Type
	for _, layer := range t.layers() {
		sort := layer.Sort & sorts
		if sort&List != 0 || sort&Map != 0 && layer.Open {
			found = append(found, layer.other(""))
		}
		if sort&Map != 0 {
			if len(found)+len(layer.Fields) > 16*maxLayers {
				return nil
			}
			for _, name := range slices.Sorted(maps.Keys(layer.Fields)) {
				found = append(found, layer.Fields[name])
			}
		}
		if sort&String != 0 && layer.Sort != anything.Sort {
			found = append(found, Of(String))
		}
	}
	return Union(found...)
}

// at returns the type of the item at a position, which counts from the end if it is negative.
func (t *Type) at(position int) *Type {
	var found []*Type
	for _, choice := range t.orAnything().choices() {
		if choice.Literal == nil || !choice.Literal.Steady {
			found = append(found, choice.partsOf(List|Map|String))
		} else if item, err := lo.Nth(choice.Literal.Items, position); err == nil {
			found = append(found, item)
		}
	}
	return Union(found...)
}

// sliced returns the type of a part of a list or string.
func (t *Type) sliced() *Type {
	switch {
	case t.Never(^List):
		return ListOf(t.items())
	case t.Never(^String):
		return Of(String)
	}
	return Union(ListOf(t.items()), nil)
}

// maxDepth is how many levels of lists flatten is followed through.
const maxDepth = 16

// flattened returns the type of what is no list, at any depth of lists.
func (t *Type) flattened() *Type {
	var leaves []*Type
	for range maxDepth {
		for _, choice := range t.orAnything().choices() {
			if choice.Sort != List {
				leaves = append(leaves, choice)
			}
		}
		if t == nil || t.Sort&List == 0 {
			return Union(leaves...)
		}
		t = t.items()
	}
	return Union(append(leaves, nil)...)
}

// fromPairs returns the type of a map that is made from a list of pairs.
func (t *Type) fromPairs() *Type {
	var sources []*Type
	for _, pair := range t.items().orAnything().choices() {
		source := pair.pairOf
		if source == nil {
			source = &Type{Sort: Map, Open: true, Item: pair.at(1)}
		}
		sources = append(sources, source)
	}
	written := func(layer *Type) bool { return layer.Literal != nil }
	if len(sources) == 1 && !slices.ContainsFunc(sources[0].layers(), written) {
		return sources[0]
	}
	// Some of the pairs may have been left out, so this is no longer the map as it was written.
	return (&Type{Sort: Map}).Merging(sources...)
}
