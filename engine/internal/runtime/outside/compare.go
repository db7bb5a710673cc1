package outside

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A comparison holds what a service shows against what is desired. A service may leave a field out or respell it, so a
// difference proves nothing. Drift is a change from how it showed the fields just after they were written.
type comparison struct {
	desired            any
	writeOnly, derived []object.Path
}

func newComparison(options plugin.OwnOptions) (c comparison, err error) {
	if c.desired, err = value.Normalize(options.Desired); err != nil {
		return c, err
	}
	c.desired = value.Plain(c.desired)
	if c.writeOnly, err = parsePaths(options.WriteOnly); err == nil {
		c.derived, err = parsePaths(options.Derived)
	}
	return c, err
}

func parsePaths(texts []string) (paths []object.Path, err error) {
	paths = make([]object.Path, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		paths[i], err = object.ParsePath(texts[i])
	}
	return paths, err
}

func digest(parts ...any) string {
	text, _ := value.ToJSON(parts) // They are plain values.
	return value.Hash(text)[:32]
}

// written and seen are salted with the thing's key, since they may cover a password.
func (c comparison) written(t *progress.Thing) string { return digest(t.Key, c.desired) }

func (c comparison) seen(t *progress.Thing, live any) string {
	parts := []any{t.Key, c.shown(live)}
	for _, path := range c.derived {
		parts = append(parts, pick(live, path))
	}
	return digest(parts...)
}

// visible covers the desired fields that the service shows. A write that leaves those as they were cannot be seen to work.
func (c comparison) visible(t *progress.Thing, live any) string {
	return digest(t.Key, project(c.compared(c.desired), c.compared(live)))
}

// shown is the part of a live value that the desired one names.
func (c comparison) shown(live any) any { return project(c.compared(live), c.compared(c.desired)) }

func (c comparison) compared(v any) any {
	for _, path := range c.writeOnly {
		v = without(v, path)
	}
	return v
}

// A fit says how a live value stands to the desired one. The values are in order, from best to worst.
type fit int

const (
	matches fit = iota
	// unshown means that nothing differs, but something cannot be checked.
	unshown
	differs
)

func (c comparison) fit(live any) fit {
	found := fitOf(c.compared(live), c.compared(c.desired))
	if len(c.derived) > 0 {
		return max(found, unshown)
	}
	return found
}

func fitOf(live, desired any) (worst fit) {
	fields, isMap := desired.(map[string]any)
	items, isList := desired.([]any)
	switch {
	case live == nil && desired != nil:
		return unshown
	case isMap && value.Map(live) != nil:
		for name, field := range fields {
			worst = max(worst, fitOf(value.At(live, name), field))
		}
	case isList && len(items) > 0 && len(value.List(live)) == len(items):
		for i, item := range items {
			worst = max(worst, fitOf(value.List(live)[i], item))
		}
	case !value.Equal(live, desired):
		return differs
	}
	return worst
}

// project leaves out the fields that the desired value does not have. A service may reorder a list, so each of its items
// is held against all the desired ones.
func project(live, desired any) any {
	if fields := value.Map(desired); fields != nil && value.Map(live) != nil {
		kept := map[string]any{}
		for name, field := range fields {
			if v := value.At(live, name); v != nil {
				kept[name] = project(v, field)
			}
		}
		return kept
	}
	items := slices.Clone(value.List(live))
	if items == nil {
		return live
	}
	shape := union(value.List(desired))
	for i, item := range items {
		items[i] = project(item, shape)
	}
	return items
}

// union has each field that any of the values has.
func union(values []any) any {
	var items []any
	var fields map[string][]any
	for _, v := range values {
		items = append(items, value.List(v)...)
		if fields == nil && value.Map(v) != nil {
			fields = map[string][]any{}
		}
		for name, field := range value.Map(v) {
			fields[name] = append(fields[name], field)
		}
	}
	if fields == nil && items != nil {
		return []any{union(items)}
	} else if fields == nil {
		return nil
	}
	all := map[string]any{}
	for name, alike := range fields {
		all[name] = union(alike)
	}
	return all
}

// pick returns the values at a path.
func pick(v any, path object.Path) (found []any) {
	switch {
	case len(path) == 0:
		return []any{v}
	case path[0].Pick == object.ByKey:
		return pick(value.At(v, path[0].Key), path[1:])
	}
	for i, item := range value.List(v) {
		if path[0].Picks(i, item) {
			found = append(found, pick(item, path[1:])...)
		}
	}
	return found
}

// without returns a copy in which the values at a path are nil.
func without(v any, path object.Path) any {
	if len(path) == 0 {
		return nil
	}
	if _, has := value.Map(v)[path[0].Key]; has && path[0].Pick == object.ByKey {
		fields := maps.Clone(value.Map(v))
		fields[path[0].Key] = without(fields[path[0].Key], path[1:])
		return fields
	}
	items := slices.Clone(value.List(v))
	if items == nil {
		return v
	}
	for i, item := range items {
		if path[0].Picks(i, item) {
			items[i] = without(item, path[1:])
		}
	}
	return items
}
