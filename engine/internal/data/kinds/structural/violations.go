package structural

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
)

// A Violation is a rule of a schema that a field breaks, or may break.
type Violation struct {
	// Field is empty for the whole object.
	Field string
	// Rule completes "must …". It quotes the schema, and never the value.
	Rule string
	// Unchecked means that only a server can tell, as of a CEL rule.
	Unchecked bool
}

// A Validator keeps the patterns that it has compiled, and so must not be nil.
type Validator map[string]*regexp.Regexp

// Violations returns the rules that an object breaks. It ignores unknown fields, and takes a missing field that has a
// default as given.
func (c Validator) Violations(o, schema map[string]any) []Violation {
	return c.check(o, schema, "")
}

// ValueViolations is [Validator.Violations] for a field at a path.
func (c Validator) ValueViolations(v any, schema map[string]any, path string) []Violation {
	return c.check(v, schema, path)
}

// CheckValue names the first rule that a field at a path breaks. It passes over those that only a server can check.
func CheckValue(v any, schema map[string]any, path string) error {
	for _, broken := range (Validator{}).ValueViolations(v, schema, path) {
		if !broken.Unchecked {
			return fmt.Errorf("%s must %s", broken.Field, broken.Rule)
		}
	}
	return nil
}

func (c Validator) check(v any, schema map[string]any, path string) (found []Violation) {
	if schema == nil || v == nil && schema["nullable"] == true {
		return nil
	}
	if rule := wrongType(v, schema); rule != "" {
		return []Violation{{Field: path, Rule: rule}}
	}
	broken, unchecked := bounds(v, schema), celRules(schema)
	if allowed := value.List(schema, "enum"); len(allowed) > 0 && !within([]any{v}, allowed) {
		broken = append(broken, "be one of the values in its enum")
	}
	if text, isText := v.(string); isText && !c.matches(text, value.String(schema, "pattern")) {
		broken = append(broken, "match "+value.String(schema, "pattern"))
	}
	switch fits, known := hasFormat(v, value.String(schema, "format")); {
	case !known:
		unchecked = append(unchecked, "have the format "+value.String(schema, "format"))
	case !fits:
		broken = append(broken, "have the format "+value.String(schema, "format"))
	}
	switch v := v.(type) {
	case map[string]any:
		found = c.checkFields(v, schema, path)
	case []any:
		broken = append(broken, repeats(v, schema)...)
		for i, item := range v {
			found = append(found, c.check(item, value.Map(schema, "items"), fmt.Sprintf("%s[%d]", path, i))...)
		}
	}
	for _, rule := range broken {
		found = append(found, Violation{Field: path, Rule: rule})
	}
	for _, rule := range unchecked {
		found = append(found, Violation{Field: path, Rule: rule, Unchecked: true})
	}
	return append(found, c.checkAlternatives(v, schema, path)...)
}

func (c Validator) checkFields(fields, schema map[string]any, path string) (found []Violation) {
	below := func(name string) string { return strings.TrimPrefix(path+"."+name, ".") }
	for _, required := range value.List(schema, "required") {
		name := value.String(required)
		if _, given := fields[name]; !given && value.Map(schema, "properties", name)["default"] == nil {
			found = append(found, Violation{Field: below(name), Rule: "be set"})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property := value.Map(schema, "properties", name)
		if property == nil {
			property = value.Map(schema, "additionalProperties")
		}
		found = append(found, c.check(fields[name], property, below(name))...)
	}
	return found
}

func (c Validator) checkAlternatives(v any, schema map[string]any, path string) (found []Violation) {
	// fitting counts the alternatives that fit. It also reports their rules that cannot be checked, since the count
	// depends on those.
	fitting := func(alternatives ...any) (count int) {
		for _, alternative := range alternatives {
			violations := c.check(v, value.Map(alternative), path)
			if !slices.ContainsFunc(violations, func(v Violation) bool { return !v.Unchecked }) {
				count, found = count+1, append(found, violations...)
			}
		}
		return count
	}
	for _, part := range value.List(schema, "allOf") {
		found = append(found, c.check(v, value.Map(part), path)...)
	}
	if anyOf := value.List(schema, "anyOf"); len(anyOf) > 0 && fitting(anyOf...) == 0 {
		found = append(found, Violation{Field: path, Rule: "fit a schema of its anyOf"})
	}
	if oneOf := value.List(schema, "oneOf"); len(oneOf) > 0 && fitting(oneOf...) != 1 {
		found = append(found, Violation{Field: path, Rule: "fit exactly one schema of its oneOf"})
	}
	if not := value.Map(schema, "not"); not != nil && fitting(not) == 1 {
		found = append(found, Violation{Field: path, Rule: "not fit the schema of its not"})
	}
	return found
}

// matches accepts any text for an invalid pattern, since a server refuses such a CRD itself.
func (c Validator) matches(text, pattern string) bool {
	compiled, seen := c[pattern]
	if !seen {
		compiled, _ = regexp.Compile(pattern)
		c[pattern] = compiled
	}
	return compiled == nil || compiled.MatchString(text)
}
