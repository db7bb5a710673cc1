package simpleschema

import (
	"slices"

	"flowd.dev/flowd/internal/spelling"
)

var listTypes = []string{"atomic", "set", "map"}

func setListType(s *Schema, m marker, listType string) *mistake {
	switch {
	case !slices.Contains(listTypes, listType):
		return wrong(m.value, spelling.Suggest(listType, listTypes), "unknown listType %q", listType)
	case s.ListType != "" && s.ListType != listType:
		return wrong(m.key, "uniqueItems=true means listType=set", "the list's type is %s already", s.ListType)
	case listType == "set" && s.Items.Type == "object":
		// A server takes a set of atomic maps, but then refuses every server-side apply of it.
		return wrong(m.key, "write listType=map listMapKey=FIELD, for the fields that must differ", "a list of maps cannot be a set")
	case listType == "set" && s.Items.ListType != "" && s.Items.ListType != "atomic":
		return wrong(m.key, "", "the lists in a set must be atomic")
	}
	s.ListType = listType
	return nil
}

func addListKey(s *Schema, m marker) *mistake {
	name := m.value.text
	key := s.Items.Properties[name]
	switch _, choices := s.Items.Missing([]string{name}); {
	case key == nil:
		return wrong(m.value, spelling.Suggest(name, choices), "the items have no field %q", name)
	case slices.Contains(s.ListKeys, name):
		return wrong(m.value, "", "%s is a key already", name)
	case key.Type == "array" || key.Type == "object":
		return wrong(m.value, "", "%s is %s, which cannot be a key", name, typeWords[key.Type])
	case key.required || key.Default != nil || slices.Contains(s.Items.Required, name):
	case !key.borrows:
		return wrong(m.value, "give it required=true, or a default", "the key %s may be missing from an item", name)
	default:
		// The author cannot put a marker on a field of Kubernetes.
		s.Items = new(*s.Items)
		s.Items.Required = append(slices.Clone(s.Items.Required), name)
	}
	s.ListKeys = append(slices.Clone(s.ListKeys), name)
	return nil
}

func checkList(s *Schema, at func(string) word) *mistake {
	switch {
	case s.ListType == "map" && len(s.ListKeys) == 0:
		return wrong(at("listType"), "", "listType=map needs a listMapKey")
	case s.ListType != "map" && len(s.ListKeys) > 0:
		return wrong(at("listMapKey"), "", "listMapKey needs listType=map")
	}
	return nil
}

// checkItems refuses oldSelf inside a list whose items a server cannot pair with their earlier selves.
func checkItems(s *Schema, d declaration) *mistake {
	for _, container := range d.containers {
		if container.text == mapPrefix {
			s = s.Values
			continue
		}
		if s.Items.compares && s.ListType != "map" {
			return wrong(d.name, "give the list listType=map and a listMapKey, or make the whole list immutable",
				"%s uses immutable or oldSelf, and the items of this list have no key to find their old values by", d.name.text)
		}
		s = s.Items
	}
	return nil
}
