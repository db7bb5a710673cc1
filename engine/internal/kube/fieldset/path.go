package fieldset

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

// A Path is the members that lead to one value.
type Path []string

// Sound reports whether a stored path is made of members.
func (p Path) Sound() bool {
	return len(p) > 0 && !slices.ContainsFunc(p, func(member string) bool { return len(member) < 2 || member[1] != ':' })
}

// In returns the value at the path, or nil.
func (p Path) In(v any) any {
	for _, member := range p {
		if id, isItem := idOf(member); !isItem {
			v = value.At(v, member[2:])
		} else if at := indexOf(value.List(v), id); at >= 0 {
			v = value.List(v)[at]
		} else {
			return nil
		}
	}
	return v
}

// Put returns a copy of around with a value at the path. It makes the maps and items on the way, and gives an item the
// place that it has in live, since an apply would reorder the list.
func (p Path) Put(around, live, v any) any {
	if len(p) == 0 {
		return v
	}
	id, isItem := idOf(p[0])
	if !isItem {
		fields := map[string]any{}
		maps.Copy(fields, value.Map(around))
		fields[p[0][2:]] = p[1:].Put(fields[p[0][2:]], p[:1].In(live), v)
		return fields
	}
	items := slices.Clone(value.List(around))
	at := indexOf(items, id)
	if at < 0 {
		later := value.List(live)[indexOf(value.List(live), id)+1:]
		comesLater := func(item any) bool {
			return slices.ContainsFunc(later, func(other any) bool { return sameKey(item, other, id) })
		}
		if at = slices.IndexFunc(items, comesLater); at < 0 {
			at = len(items)
		}
		items = slices.Insert(items, at, id)
	}
	items[at] = p[1:].Put(items[at], p[:1].In(live), v)
	return items
}

// sameKey compares two items by the fields that an id has. The first may leave some out.
func sameKey(item, other, id any) bool {
	if keys, keyed := id.(map[string]any); keyed {
		return HasID(item, lo.MapValues(keys, func(_ any, key string) any { return value.At(other, key) }))
	}
	return value.Equal(item, other)
}

func indexOf(items []any, id any) int {
	return slices.IndexFunc(items, func(item any) bool { return HasID(item, id) })
}

// IsKey reports whether the path leads to one of the key fields of a list's item.
func (p Path) IsKey() bool {
	if len(p) < 2 {
		return false
	}
	id, _ := idOf(p[len(p)-2])
	return value.At(id, p[len(p)-1][2:]) != nil
}

// String is in the form that users write.
func (p Path) String() string {
	var path object.Path
	for _, member := range p {
		id, isItem := idOf(member)
		if !isItem {
			path = append(path, object.Field(member[2:]))
			continue
		}
		item := object.Segment{Pick: object.EveryItem}
		if keys := slices.Sorted(maps.Keys(value.Map(id))); len(keys) > 0 {
			item = object.Segment{Pick: object.ByField, Key: keys[0]}
			item.Text, _ = value.Text(value.At(id, keys[0]))
		}
		path = append(path, item)
	}
	return path.String()
}
