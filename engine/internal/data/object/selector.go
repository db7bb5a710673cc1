package object

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"flowd.dev/flowd/engine/internal/data/value"
)

var operators = map[string]selection.Operator{
	"In":           selection.In,
	"NotIn":        selection.NotIn,
	"Exists":       selection.Exists,
	"DoesNotExist": selection.DoesNotExist,
}

// Selector reads kubectl's string form or a LabelSelector. Nil selects nothing; "" and {} select
// everything. An unknown key is an error, since ignoring it would select too much.
func Selector(v any) (labels.Selector, error) {
	v, err := value.Normalize(v)
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case nil, value.Sentinel:
		return labels.Nothing(), nil
	case string:
		selector, err := labels.Parse(v)
		if err != nil {
			// The parser's message shows a nil path and a regular expression, but not how to write a selector.
			cause, _, _ := strings.Cut(strings.Replace(err.Error(), "<nil>: ", "", 1), " (e.g. ")
			return nil, fmt.Errorf("%s; write it as in app=web,tier!=db", cause)
		}
		return selector, nil
	case map[string]any:
		return labelSelector(v)
	}
	return nil, fmt.Errorf("a selector is a string or a map, not %s", value.TypeName(v))
}

func labelSelector(selector map[string]any) (labels.Selector, error) {
	if key, found := unknownKey(selector, "matchLabels", "matchExpressions"); found {
		return nil, fmt.Errorf("unknown key %q in a selector; put labels under matchLabels", key)
	}
	fields, ok := selector["matchLabels"].(map[string]any)
	if !ok && selector["matchLabels"] != nil {
		return nil, fmt.Errorf("matchLabels: must be a map, not %s", value.TypeName(selector["matchLabels"]))
	}
	var all []labels.Requirement
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		one, err := requirement(key, selection.Equals, []any{fields[key]})
		if err != nil {
			return nil, fmt.Errorf("matchLabels: %w", err)
		}
		all = append(all, *one)
	}
	items, ok := selector["matchExpressions"].([]any)
	if !ok && selector["matchExpressions"] != nil {
		return nil, fmt.Errorf("matchExpressions: must be a list, not %s", value.TypeName(selector["matchExpressions"]))
	}
	for i, item := range items {
		one, err := matchExpression(item)
		if err != nil {
			return nil, fmt.Errorf("matchExpressions[%d]: %w", i, err)
		}
		all = append(all, *one)
	}
	return labels.NewSelector().Add(all...), nil
}

func matchExpression(v any) (*labels.Requirement, error) {
	fields, ok := v.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("must be a map, not %s", value.TypeName(v))
	}
	if key, found := unknownKey(fields, "key", "operator", "values"); found {
		return nil, fmt.Errorf("unknown key %q; use key, operator and values", key)
	}
	operator, ok := operators[value.String(fields, "operator")]
	if !ok {
		return nil, errors.New("operator must be In, NotIn, Exists or DoesNotExist")
	}
	values, ok := fields["values"].([]any)
	if !ok && fields["values"] != nil {
		return nil, fmt.Errorf("values must be a list, not %s", value.TypeName(fields["values"]))
	}
	if needsValues := operator == selection.In || operator == selection.NotIn; needsValues != (len(values) > 0) {
		return nil, errors.New("the operators In and NotIn need values, and the others take none")
	}
	return requirement(value.String(fields, "key"), operator, values)
}

func requirement(key string, operator selection.Operator, values []any) (*labels.Requirement, error) {
	texts := make([]string, len(values))
	for i, v := range values {
		var ok bool
		if texts[i], ok = v.(string); !ok {
			return nil, fmt.Errorf("the value of label %q must be a string, not %s", key, value.TypeName(v))
		}
	}
	return labels.NewRequirement(key, operator, texts)
}

func unknownKey(fields map[string]any, known ...string) (string, bool) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, key) {
			return key, true
		}
	}
	return "", false
}
