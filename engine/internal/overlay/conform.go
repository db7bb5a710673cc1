package overlay

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"flowd.dev/flowd/engine/internal/value"
)

// misfits are what a schema does not allow. Unknown fields are named in the server's words, which the engine reads.
type misfits struct{ unknown, mistyped []string }

// conform applies a CRD's schema, which may be nil, as a server does: it fills in defaults, and drops nulls
// and unknown fields. Of the values it checks only the types.
func conform(o, schema map[string]any) (_ map[string]any, found misfits) {
	if schema == nil {
		return o, found
	}
	o = conformFields(o, schema, "", &found)
	slices.Sort(found.unknown)
	slices.Sort(found.mistyped)
	return o, found
}

func conformValue(v any, schema map[string]any, path string, found *misfits) any {
	if v == nil && schema["nullable"] != true {
		v = schema["default"]
	}
	if wanted := value.String(schema, "type"); v != nil && !hasType(v, wanted) {
		found.mistyped = append(found.mistyped, fmt.Sprintf("%s is %s, and must be of type %s", path, value.TypeName(v), wanted))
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
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = conformValue(item, items, fmt.Sprintf("%s[%d]", path, i), found)
		}
		return list
	}
	return v
}

func conformFields(fields, schema map[string]any, prefix string, found *misfits) map[string]any {
	properties, _ := schema["properties"].(map[string]any)
	isObject := prefix == "" || schema["x-kubernetes-embedded-resource"] == true
	result := maps.Clone(fields)
	for field, property := range properties {
		fallback, _ := value.Field(property, "default")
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
		case schema["x-kubernetes-preserve-unknown-fields"] == true, schema["additionalProperties"] == true:
		default:
			found.unknown = append(found.unknown, fmt.Sprintf("unknown field %q", prefix+field))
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
