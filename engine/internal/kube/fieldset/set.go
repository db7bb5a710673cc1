// Package fieldset reads and edits the sets of fields in managedFields, in their FieldsV1 form. A member of a set is a
// map's key ("f:"), or a list's item by its key fields ("k:") or by its value ("v:"). Nothing here changes its arguments.
package fieldset

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
)

// A Set is nil where nothing is held, and empty where a value is held whole.
type Set map[string]any

// itself is the member that stands for a map or item apart from what is in it.
const itself = "."

// Parse gives nil for text that holds no set.
func Parse(text []byte) Set {
	parsed, _ := value.FromJSON(string(text))
	return value.Map(parsed)
}

// At is the part of the set under some members.
func (s Set) At(path ...string) Set { return value.Map(map[string]any(s), path...) }

// Union has the members of both.
func (s Set) Union(other Set) Set { return value.Merge(s, other) }

// With also holds the value at a path, and those parts of it that are in inner.
func (s Set) With(path Path, inner Set) Set {
	added := map[string]any{}
	if len(inner) > 0 {
		added = inner.Union(Set{itself: map[string]any{}})
	}
	for _, member := range slices.Backward(path) {
		added = map[string]any{member: added}
	}
	return s.Union(added)
}

// Without holds nothing at or under a path.
func (s Set) Without(path Path) Set {
	if s.At(path...) == nil {
		return s
	}
	rest := maps.Clone(s)
	delete(rest, path[0])
	if len(path) > 1 {
		// An empty set would say that the value around it is held whole.
		if inner := s.At(path[0]).Without(path[1:]); len(inner) > 0 {
			rest[path[0]] = map[string]any(inner)
		}
	}
	return rest
}

// Leaves are the paths of the values that are held whole, in order.
func (s Set) Leaves() (paths []Path) {
	for _, member := range s.members() {
		if len(s.At(member)) == 0 {
			paths = append(paths, Path{member})
		}
		for _, rest := range s.At(member).Leaves() {
			paths = append(paths, append(Path{member}, rest...))
		}
	}
	return paths
}

func (s Set) members() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(member string) bool { return member == itself })
}

// MemberFor returns the member that stands for an item of a list, or "" if there is none.
func (s Set) MemberFor(item any) string {
	for _, member := range s.members() {
		if id, isItem := idOf(member); isItem && HasID(item, id) {
			return member
		}
	}
	return ""
}

// Extract gives the parts of a value that the set holds. Applying them changes nothing.
func (s Set) Extract(v any) any {
	if len(s) == 0 {
		return v
	}
	if items, isList := v.([]any); isList {
		held := []any{}
		for _, item := range items {
			if member := s.MemberFor(item); member != "" {
				id, _ := idOf(member)
				held = append(held, withID(s.At(member).Extract(item), id))
			}
		}
		return held
	}
	held := map[string]any{}
	for key, field := range value.Map(v) {
		if inner := s.At(Field(key)); inner != nil {
			held[key] = inner.Extract(field)
		}
	}
	return held
}

// ListKeys returns the key fields of the list that some map keys lead to, through any lists on the way. They are empty
// for a list that is held by value.
func (s Set) ListKeys(path []string) (keys []string, byItem bool) {
	for _, member := range s.members() {
		id, isItem := idOf(member)
		switch {
		case isItem && len(path) == 0:
			return slices.Sorted(maps.Keys(value.Map(id))), true
		case isItem:
			keys, byItem = s.At(member).ListKeys(path)
		case len(path) > 0 && member == Field(path[0]):
			keys, byItem = s.At(member).ListKeys(path[1:])
		}
		if byItem {
			break
		}
	}
	return keys, byItem
}

// Field is the member for a map's key.
func Field(key string) string { return "f:" + key }

func idOf(member string) (id any, isItem bool) {
	if !strings.HasPrefix(member, "k:") && !strings.HasPrefix(member, "v:") {
		return nil, false
	}
	id, _ = value.FromJSON(member[2:])
	return id, true
}

func withID(item, id any) any {
	if keys, keyed := id.(map[string]any); keyed {
		return value.Merge(keys, value.Map(item))
	}
	return item
}

// HasID reports whether a list item has a key. The item may leave out a part that the server fills in, such as a port's
// protocol.
func HasID(item, id any) bool {
	keys, keyed := id.(map[string]any)
	if !keyed {
		return value.Equal(item, id)
	}
	for key, want := range keys {
		if have, ok := value.Field(item, key); ok && !value.Equal(want, have) {
			return false
		}
	}
	return true
}
