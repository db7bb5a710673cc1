package structural

import (
	"encoding/base64"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"flowd.dev/flowd/engine/internal/data/value"
)

func wrongType(v any, schema map[string]any) (rule string) {
	wanted := value.String(schema, "type")
	switch {
	case schema["x-kubernetes-int-or-string"] == true && (v == nil || !hasType(v, "integer") && !hasType(v, "string")):
		return "be an integer or a string"
	case wanted != "" && (v == nil || !hasType(v, wanted)):
		return "be of type " + wanted
	}
	return ""
}

func celRules(schema map[string]any) (rules []string) {
	for _, rule := range value.List(schema, "x-kubernetes-validations") {
		rules = append(rules, "pass the rule "+strings.Join(strings.Fields(value.String(rule, "rule")), " "))
	}
	return rules
}

func bounds(v any, schema map[string]any) (broken []string) {
	var size any
	var lowest, highest, verb, unit string
	switch v := v.(type) {
	case string:
		size, lowest, highest, verb, unit = utf8.RuneCountInString(v), "minLength", "maxLength", "have", " characters"
	case []any:
		size, lowest, highest, verb, unit = len(v), "minItems", "maxItems", "have", " items"
	case map[string]any:
		size, lowest, highest, verb, unit = len(v), "minProperties", "maxProperties", "have", " fields"
	default:
		size, lowest, highest, verb = v, "minimum", "maximum", "be"
	}
	limit := func(keyword, exclusive string, beyond int, within, strictly string) {
		order, comparable := value.CompareNumbers(size, schema[keyword])
		strict := unit == "" && schema[exclusive] == true
		if strict {
			within = strictly
		}
		if comparable && (order == beyond || order == 0 && strict) {
			broken = append(broken, fmt.Sprintf("%s %s %v%s", verb, within, schema[keyword], unit))
		}
	}
	limit(lowest, "exclusiveMinimum", -1, "at least", "more than")
	limit(highest, "exclusiveMaximum", 1, "at most", "less than")
	if factor, _ := value.Float(schema["multipleOf"]); factor > 0 {
		const rounding = 1e-9
		number, _ := value.Float(v)
		if times := number / factor; math.Abs(times-math.Round(times)) > rounding {
			broken = append(broken, fmt.Sprintf("be a multiple of %v", factor))
		}
	}
	return broken
}

// repeats checks that the items of a set, or their keys in a list that is a map, differ.
func repeats(items []any, schema map[string]any) (broken []string) {
	listType := value.String(schema, "x-kubernetes-list-type")
	if listType != "set" && listType != "map" {
		return nil
	}
	keys := value.List(schema, "x-kubernetes-list-map-keys")
	seen := map[string]bool{}
	for _, item := range items {
		if listType == "map" {
			item = keyOf(item, keys, value.Map(schema, "items"))
		}
		identity, _ := value.ToJSON(item) // What a server gave always encodes.
		switch {
		case !seen[identity]:
			seen[identity] = true
		case listType == "map":
			return []string{fmt.Sprintf("have no two items with the same %v", keys)}
		default:
			return []string{"have no item twice"}
		}
	}
	return nil
}

func keyOf(item any, keys []any, schema map[string]any) (key []any) {
	for _, name := range keys {
		part, given := value.Field(item, value.String(name))
		if !given {
			part = value.Map(schema, "properties", value.String(name))["default"]
		}
		key = append(key, part)
	}
	return key
}

// hasFormat knows the formats that generated CRDs have.
func hasFormat(v any, format string) (fits, known bool) {
	text, isText := v.(string)
	switch {
	case format == "int32":
		number, _ := value.Float(v)
		return number >= math.MinInt32 && number <= math.MaxInt32, true
	case !isText || format == "" || format == "password" || format == "int-or-string":
		return true, true
	case format == "date-time":
		_, err := time.Parse(time.RFC3339, strings.ToUpper(text))
		return err == nil, true
	case format == "byte":
		_, err := base64.StdEncoding.DecodeString(text)
		return err == nil, true
	}
	return false, false
}
