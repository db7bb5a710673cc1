package compare

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
)

// ListKeys says whether the items of the list that some map keys lead to are merged one by one, and by which of their
// fields. With none they are merged by value.
type ListKeys func(path []string) (keys []string, byItem bool)

// Applied tells, with no server, what an apply makes of an object. last is what the same manager applied before: a field
// goes only if that has it, or if next has nil for it.
func Applied(live, last, next map[string]any, keys ListKeys) map[string]any {
	return value.Map(merger{keys, true}.merge(nil, live, last, next))
}

// Rebased makes the change from before to after in another version of the object.
func Rebased(other, before, after map[string]any, keys ListKeys) map[string]any {
	return value.Map(merger{keys, false}.merge(nil, other, before, after))
}

type merger struct {
	keys ListKeys
	// enforce means that a value is set even if it has not changed.
	enforce bool
}

func (m merger) merge(path []string, into, before, after any) any {
	if !m.enforce && value.Equal(before, after) {
		return into
	}
	switch after := after.(type) {
	case map[string]any:
		return m.fields(path, value.Map(into), value.Map(before), after)
	case []any:
		if keys, byItem := m.keys(path); byItem {
			return m.items(path, keys, value.List(into), value.List(before), after)
		}
	}
	return after
}

func (m merger) fields(path []string, into, before, after map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, into)
	for key, was := range before {
		if _, kept := after[key]; !kept {
			m.drop(append(slices.Clip(path), key), merged, was)
		}
	}
	for key, is := range after {
		if merged[key] = m.merge(append(slices.Clip(path), key), into[key], before[key], is); merged[key] == nil {
			delete(merged, key)
		}
	}
	return merged
}

// drop takes a value out of a map. Of a map or a list, what others have added stays.
func (m merger) drop(path []string, from map[string]any, was any) {
	key := path[len(path)-1]
	switch was.(type) {
	case map[string]any:
		from[key] = m.merge(path, from[key], was, map[string]any{})
	case []any:
		from[key] = m.merge(path, from[key], was, []any{})
	}
	if len(value.Map(from[key]))+len(value.List(from[key])) == 0 {
		delete(from, key)
	}
}

func (m merger) items(path, keys []string, into, before, after []any) []any {
	find := func(items []any, item any) int {
		return slices.IndexFunc(items, func(other any) bool {
			return len(keys) == 0 && value.Equal(item, other) || len(keys) > 0 && !slices.ContainsFunc(keys, func(key string) bool {
				a, b := value.At(item, key), value.At(other, key)
				return a != nil && b != nil && !value.Equal(a, b)
			})
		})
	}
	merged := slices.DeleteFunc(append([]any{}, into...), func(item any) bool { return find(before, item) >= 0 && find(after, item) < 0 })
	for _, item := range after {
		var was any
		if at := find(before, item); at >= 0 {
			was = before[at]
		}
		if at := find(merged, item); at >= 0 {
			merged[at] = m.merge(path, merged[at], was, item)
		} else if m.enforce || was == nil {
			merged = append(merged, m.merge(path, nil, nil, item))
		}
	}
	return merged
}
