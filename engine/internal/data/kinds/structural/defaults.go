package structural

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
)

// Defaulted fills in the fields that are missing and have a default, and drops nothing. It copies only what it changes.
func Defaulted(v any, schema map[string]any) (_ any, changed bool) {
	switch v := v.(type) {
	case map[string]any:
		return defaultedFields(v, schema)
	case []any:
		filled, items := v, value.Map(schema, "items")
		for i, item := range v {
			if item, differs := Defaulted(item, items); differs {
				if !changed {
					filled, changed = slices.Clone(v), true
				}
				filled[i] = item
			}
		}
		return filled, changed
	}
	return v, false
}

func defaultedFields(fields, schema map[string]any) (filled map[string]any, changed bool) {
	filled = fields
	set := func(name string, v any) {
		if !changed {
			filled, changed = make(map[string]any, len(fields)+1), true
			maps.Copy(filled, fields)
		}
		filled[name] = v
	}
	for name, property := range value.Map(schema, "properties") {
		v, given := fields[name]
		if !given {
			v = value.At(property, "default")
		}
		if v, differs := Defaulted(v, value.Map(property)); differs || !given && v != nil {
			set(name, v)
		}
	}
	if values := value.Map(schema, "additionalProperties"); values != nil {
		for name, v := range fields {
			if v, differs := Defaulted(v, values); differs {
				set(name, v)
			}
		}
	}
	return filled, changed
}
