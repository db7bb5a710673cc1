// Package structural checks objects against a CRD's openAPIV3Schema, as a server does. The server's own code for that
// would add megabytes to flowd.
package structural

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
)

// Misfits are what a schema does not allow: the paths of unknown fields, and a message for each wrong type.
type Misfits struct{ Unknown, Mistyped []string }

const preserveUnknown = "x-kubernetes-preserve-unknown-fields"

// Conform applies a CRD's schema, which may be nil, as a server does: it fills in defaults, and drops nulls
// and unknown fields. Of the values it checks only the types.
func Conform(o, schema map[string]any) (_ map[string]any, found Misfits) {
	if schema == nil {
		return o, found
	}
	o = conformFields(o, schema, "", &found)
	slices.Sort(found.Unknown)
	slices.Sort(found.Mistyped)
	return o, found
}

// ConformValue is [Conform] for a field, which messages call by its path.
func ConformValue(v any, schema map[string]any, path string) (_ any, found Misfits) {
	v = conformValue(v, schema, path, &found)
	slices.Sort(found.Unknown)
	slices.Sort(found.Mistyped)
	return v, found
}

func conformValue(v any, schema map[string]any, path string, found *Misfits) any {
	if v == nil && schema["nullable"] != true {
		v = schema["default"]
	}
	if wanted := value.String(schema, "type"); v != nil && !hasType(v, wanted) {
		found.Mistyped = append(found.Mistyped, fmt.Sprintf("%s is %s, and must be of type %s", path, value.TypeName(v), wanted))
		return v
	}
	switch v := v.(type) {
	case map[string]any:
		return conformFields(v, schema, path+".", found)
	case []any:
		items, _ := schema["items"].(map[string]any)
		if items == nil {
			return v
		}
		items = asItems(items, schema)
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = conformValue(item, items, fmt.Sprintf("%s[%d]", path, i), found)
		}
		return list
	}
	return v
}

// asItems returns the schema of a list's items. If the list keeps unknown fields, so do they.
func asItems(items, list map[string]any) map[string]any {
	if list[preserveUnknown] == true {
		items = maps.Clone(items)
		items[preserveUnknown] = true
	}
	return items
}

func conformFields(fields, schema map[string]any, prefix string, found *Misfits) map[string]any {
	properties, _ := schema["properties"].(map[string]any)
	isObject := prefix == "" || schema["x-kubernetes-embedded-resource"] == true
	result := maps.Clone(fields)
	for field, property := range properties {
		fallback := value.At(property, "default")
		if _, given := fields[field]; !given && fallback != nil {
			result[field] = fallback
		}
	}
	for field, v := range result {
		property, described := properties[field].(map[string]any)
		if !described {
			property, described = schema["additionalProperties"].(map[string]any)
		}
		switch {
		case isObject && (field == "apiVersion" || field == "kind" || field == "metadata"):
		case described:
			if result[field] = conformValue(v, property, prefix+field, found); result[field] == nil && property["nullable"] != true {
				delete(result, field)
			}
		case schema["additionalProperties"] == true:
			// The key stays, but nothing describes the fields of its value.
			result[field] = conformValue(v, nil, prefix+field, found)
		case schema[preserveUnknown] == true:
		default:
			found.Unknown = append(found.Unknown, prefix+field)
			delete(result, field)
		}
	}
	return result
}

func hasType(v any, wanted string) bool {
	switch v := v.(type) {
	case map[string]any:
		return wanted == "" || wanted == "object"
	case []any:
		return wanted == "" || wanted == "array"
	case string:
		return wanted == "" || wanted == "string"
	case bool:
		return wanted == "" || wanted == "boolean"
	case float64:
		return wanted == "" || wanted == "number" || wanted == "integer" && v == math.Trunc(v)
	}
	return wanted == "" || wanted == "number" || wanted == "integer"
}
