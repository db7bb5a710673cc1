package structural

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
)

// Narrows is false only if the next schema keeps and allows every value that the old one does.
func Narrows(old, next map[string]any) bool {
	for _, allowance := range []string{"nullable", preserveUnknown, "x-kubernetes-embedded-resource"} {
		if old[allowance] == true && next[allowance] != true {
			return true
		}
	}
	for keyword, wanted := range next {
		if tightens(keyword, wanted, old, next) {
			return true
		}
	}
	for name := range value.Map(old, "properties") {
		if kept := value.Map(next, "properties", name); kept == nil || Narrows(value.Map(old, "properties", name), kept) {
			return true
		}
	}
	for name := range value.Map(next, "properties") {
		// Objects may hold anything under a name that was not described.
		if value.Map(old, "properties", name) == nil && (old[preserveUnknown] == true || old["additionalProperties"] != nil) {
			return true
		}
	}
	if before, after := value.Map(old, "items"), value.Map(next, "items"); before != nil || after != nil {
		return before == nil || after == nil || Narrows(asItems(before, old), asItems(after, next))
	}
	if before, after := value.Map(old, "additionalProperties"), value.Map(next, "additionalProperties"); before != nil && after != nil {
		return Narrows(before, after)
	}
	return !value.Equal(old["additionalProperties"], next["additionalProperties"])
}

// tightens reports whether a keyword may refuse more in the next schema. Any change to an unknown keyword may.
func tightens(keyword string, wanted any, old, next map[string]any) bool {
	order, comparable := value.CompareNumbers(wanted, old[keyword])
	switch keyword {
	case "description", "title", "example", "externalDocs", "default", "x-kubernetes-map-type",
		"nullable", preserveUnknown, "properties", "items", "additionalProperties":
		return false
	case "minimum", "minLength", "minItems", "minProperties":
		return !comparable || order > 0
	case "maximum", "maxLength", "maxItems", "maxProperties":
		return !comparable || order < 0
	case "enum":
		return len(value.List(old, keyword)) == 0 || !within(value.List(old, keyword), value.List(next, keyword))
	case "required":
		return slices.ContainsFunc(value.List(next, keyword), func(name any) bool {
			return !slices.Contains(value.List(old, keyword), any(value.String(name))) &&
				value.Map(next, "properties", value.String(name))["default"] == nil
		})
	case "x-kubernetes-validations":
		return slices.ContainsFunc(celRules(next), func(rule string) bool { return !slices.Contains(celRules(old), rule) })
	case "x-kubernetes-list-type":
		return wanted != "atomic" && !value.Equal(wanted, old[keyword])
	}
	// A server leaves out what is false.
	return wanted != false && !value.Equal(wanted, old[keyword])
}

func within(some, all []any) bool {
	return !slices.ContainsFunc(some, func(a any) bool {
		return !slices.ContainsFunc(all, func(b any) bool { return value.Equal(a, b) })
	})
}
