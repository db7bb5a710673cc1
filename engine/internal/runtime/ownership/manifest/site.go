package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

// A site is one field of a manifest, which need not be there. Its path has only keys and indexes.
type site object.Path

func (s site) under(next object.Segment) site { return append(slices.Clip(s), next) }

// sitesOf finds what a path means in the part of a manifest that is at s.
func (s site) sitesOf(path object.Path, v any) (found []site, err error) {
	if len(path) == 0 {
		return []site{s}, nil
	}
	items, isList := v.([]any)
	fields, isMap := v.(map[string]any)
	switch next := path[0]; {
	case next.Pick == object.ByKey && isList:
		return nil, fmt.Errorf("%s is a list, so write [*], [0] or [name=…] after it", object.Path(s))
	case v != nil && !isList && (next.Pick != object.ByKey || !isMap):
		return nil, fmt.Errorf("%s is %s", object.Path(s), value.TypeName(v))
	case next.Pick == object.ByKey:
		for key := range fields {
			if fields[next.Key] == nil && strings.Contains(key, ".") && key == joinedKeys(path) {
				return nil, fmt.Errorf("a key with dots is written as in %s", object.Path(s.under(object.Field(key))))
			}
		}
		return s.under(next).sitesOf(path[1:], fields[next.Key])
	}
	for i, item := range items {
		if path[0].Picks(i, item) {
			more, err := s.under(object.Item(i)).sitesOf(path[1:], item)
			if err != nil {
				return nil, err
			}
			found = append(found, more...)
		}
	}
	return found, nil
}

func joinedKeys(path object.Path) string {
	keys := make([]string, len(path))
	for i, segment := range path {
		keys[i] = segment.Key
	}
	return strings.Join(keys, ".")
}

// in returns the value at the site, or nil.
func (s site) in(v any) any {
	for _, segment := range s {
		if items := value.List(v); segment.Pick == object.ByKey {
			v = value.At(v, segment.Key)
		} else if segment.Index < len(items) {
			v = items[segment.Index]
		} else {
			return nil
		}
	}
	return v
}

// put returns a copy of a manifest with a value at the site. value.Omit takes a key out, and leaves an item as nil.
func (s site) put(content map[string]any, v any) map[string]any {
	return value.Map(s.putIn(content, v))
}

func (s site) putIn(around, v any) any {
	switch {
	case len(s) == 0 && v == value.Omit:
		return nil
	case len(s) == 0:
		return v
	case around == nil && (v == value.Omit || s[0].Pick == object.ByIndex):
		return nil
	case s[0].Pick == object.ByIndex:
		items := slices.Clone(value.List(around))
		items[s[0].Index] = s[1:].putIn(items[s[0].Index], v)
		return items
	}
	fields := map[string]any{}
	maps.Copy(fields, value.Map(around))
	if fields[s[0].Key] = s[1:].putIn(fields[s[0].Key], v); fields[s[0].Key] == nil && v != nil {
		delete(fields, s[0].Key)
	}
	return fields
}

// A counterpart is what a live object has at a site.
type counterpart struct {
	value any
	// held is the value's part of a set of fields, and members is the way there. That is nil in a list with no known keys.
	held    fieldset.Set
	members fieldset.Path
	// apart means that the value around it is held in parts, and so stays as it is if this one is left out of an apply.
	apart bool
	// inNewItem means that the live object lacks a list item on the way.
	inNewItem bool
}

func (s site) counterpart(content, live map[string]any, held fieldset.Set) counterpart {
	c, keysKnown := counterpart{value: live, held: held}, true
	for i, segment := range s {
		member := fieldset.Field(segment.Key)
		if segment.Pick == object.ByKey {
			c.value = value.At(c.value, segment.Key)
		} else {
			item := s[:i+1].in(content)
			member = c.held.MemberFor(item)
			c.value = sameItem(item, segment.Index, member, value.List(c.value))
			c.inNewItem, keysKnown = c.inNewItem || c.value == nil, keysKnown && member != ""
		}
		c.apart, c.held, c.members = len(c.held) > 0, c.held.At(member), append(c.members, member)
	}
	if !keysKnown {
		c.members = nil
	}
	return c
}

// sameItem finds a manifest's item in a live list: by its key if that is known, else by its name, else by its place.
func sameItem(item any, index int, member string, live []any) any {
	if member != "" {
		return fieldset.Path{member}.In(live)
	}
	if name := value.String(item, "name"); name != "" {
		index = slices.IndexFunc(live, func(other any) bool { return value.String(other, "name") == name })
	}
	if index < 0 || index >= len(live) {
		return nil
	}
	return live[index]
}

// eachMap visits the maps of a manifest. The site is valid only during the call.
func (s site) eachMap(v any, visit func(site, map[string]any)) {
	switch v := v.(type) {
	case map[string]any:
		visit(s, v)
		for key, inner := range v {
			append(s, object.Field(key)).eachMap(inner, visit)
		}
	case []any:
		for i, item := range v {
			append(s, object.Item(i)).eachMap(item, visit)
		}
	}
}
