package value

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"time"

	"github.com/samber/lo"
)

// MaxDepth bounds the nesting of a value, so that one that holds itself cannot overflow the stack.
const MaxDepth = 1000

// ErrTooDeep is the error for a value nested past MaxDepth.
var ErrTooDeep = fmt.Errorf("a value is nested more than %d levels deep", MaxDepth)

var errNotFinite = errors.New("a number is infinite or undefined")

// Normalize converts any Go value to this package's types; a struct goes by its JSON form.
// Times, durations and a top-level sentinel are kept. A nested Omit drops its key or item, and a
// nested Null becomes nil. A whole float below 2^53 becomes an int64. A nil map is nil, and a nil
// slice an empty list. What is already normal is shared with the result, not copied.
func Normalize(v any) (any, error) {
	out, _, err := rewrite(v, 0, normalLeaf)
	return out, err
}

// Plain converts a normal value to pure JSON types: times and durations to their Text,
// and sentinels to nil. What needs no change is shared with the result.
func Plain(v any) any {
	if IsNil(v) {
		return nil
	}
	out, _, err := rewrite(v, 0, plainLeaf)
	if err != nil {
		return v // Too deep to be normal.
	}
	return out
}

// A leafRewriter converts whatever is neither a []any nor a map[string]any.
type leafRewriter func(v any, depth int) (out any, changed bool, err error)

// rewrite applies leaf throughout v and resolves nested sentinels. It copies only what changes.
func rewrite(v any, depth int, leaf leafRewriter) (out any, changed bool, err error) {
	if depth > MaxDepth {
		return nil, false, ErrTooDeep
	}
	switch typed := v.(type) {
	case Sentinel:
		if depth > 0 && typed == Null {
			return nil, true, nil
		}
		return v, depth > 0, nil
	case []any:
		if typed == nil {
			return []any{}, true, nil
		}
		list, err := rewriteList(typed, depth, leaf)
		if list == nil {
			return v, false, err
		}
		return list, true, nil
	case map[string]any:
		if typed == nil {
			return nil, true, nil
		}
		fields, err := rewriteMap(typed, depth, leaf)
		if fields == nil {
			return v, false, err
		}
		return fields, true, nil
	}
	return leaf(v, depth)
}

// rewriteList returns nil if nothing changes.
func rewriteList(list []any, depth int, leaf leafRewriter) ([]any, error) {
	var out []any
	for i, item := range list {
		item, changed, err := rewrite(item, depth+1, leaf)
		if err != nil {
			return nil, err
		}
		if changed && out == nil {
			out = append(make([]any, 0, len(list)), list[:i]...)
		}
		if out != nil && item != Omit {
			out = append(out, item)
		}
	}
	return out, nil
}

// rewriteMap returns nil if nothing changes.
func rewriteMap(fields map[string]any, depth int, leaf leafRewriter) (map[string]any, error) {
	var out map[string]any
	for key, item := range fields {
		item, changed, err := rewrite(item, depth+1, leaf)
		if err != nil {
			return nil, err
		}
		if !changed {
			continue
		}
		if out == nil {
			out = maps.Clone(fields)
		}
		if item == Omit {
			delete(out, key)
		} else {
			out[key] = item
		}
	}
	return out, nil
}

func plainLeaf(v any, _ int) (any, bool, error) {
	switch v.(type) {
	case time.Time, time.Duration:
		text, err := Text(v)
		return text, true, err
	}
	return v, false, nil
}

func normalLeaf(v any, depth int) (any, bool, error) {
	var out any
	var err error
	switch typed := v.(type) {
	case nil, bool, int64, string, time.Time, time.Duration:
		return v, false, nil
	case float64:
		if math.IsNaN(typed) || math.IsInf(typed, 0) {
			return nil, false, errNotFinite
		}
		if typed != math.Trunc(typed) || math.Abs(typed) >= 1<<53 {
			return v, false, nil
		}
		return int64(typed), true, nil
	case int:
		return int64(typed), true, nil
	case json.Number:
		if n, err := typed.Int64(); err == nil {
			return n, true, nil
		}
		if out, err = typed.Float64(); err != nil {
			return nil, false, errNotFinite
		}
	case json.Marshaler, encoding.TextMarshaler, []byte:
		out, err = jsonForm(v)
	default:
		out, err = unwrap(reflect.ValueOf(v))
	}
	if err != nil {
		return nil, false, err
	}
	out, _, err = rewrite(out, depth, normalLeaf)
	return out, true, err
}

// unwrap opens one level of a typed slice or map, which keeps the times and sentinels in it.
func unwrap(v reflect.Value) (any, error) {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Array {
		return lo.Times(v.Len(), func(i int) any { return v.Index(i).Interface() }), nil
	}
	if v.Kind() != reflect.Map || v.IsNil() {
		return jsonForm(v.Interface())
	}
	fields := make(map[string]any, v.Len())
	for key, item := range v.Seq2() {
		name, err := Text(key.Interface())
		if err != nil {
			return nil, fmt.Errorf("map key: %w", err)
		}
		if _, repeated := fields[name]; repeated {
			return nil, errors.New("two keys of a map have the same text")
		}
		fields[name] = item.Interface()
	}
	return fields, nil
}

func jsonForm(v any) (any, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return decodeJSON(string(data))
}
