// Package value handles users' values: nil, bool, int64, float64, string, []any and map[string]any.
// Inside expressions and let there are also time.Time, time.Duration and the sentinels.
//
// Values may be shared with the cache, so nothing here changes one, and no caller may.
package value

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"
)

// Sentinel is the type of Omit and Null.
type Sentinel string

const (
	// Omit leaves out the key or item whose value it is.
	Omit Sentinel = "omit"
	// Null is a nil that the author asked for, as opposed to a missing value.
	Null Sentinel = "null"
)

// IsNil reports whether v is nil or a sentinel.
func IsNil(v any) bool {
	_, sentinel := v.(Sentinel)
	return v == nil || sentinel
}

// TypeName names the type of v for a message, as in "a string".
func TypeName(v any) string {
	switch v := v.(type) {
	case nil:
		return "nil"
	case Sentinel:
		return string(v)
	case bool:
		return "a boolean"
	case int, int64, float64:
		return "a number"
	case string:
		return "a string"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	case time.Time:
		return "a time"
	case time.Duration:
		return "a duration"
	}
	if normal, err := Normalize(v); err == nil {
		return TypeName(normal)
	}
	return "an unusable value"
}

// Equal compares deeply: numbers by value, times by instant, and a sentinel as nil.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case nil, Sentinel:
		return IsNil(b)
	case bool, string, time.Duration:
		return a == b
	case time.Time:
		b, ok := b.(time.Time)
		return ok && a.Equal(b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	}
	order, ok := CompareNumbers(a, b)
	return ok && order == 0
}

// CompareNumbers orders two numbers exactly, past 2^53 too. It is not ok if either is no number.
func CompareNumbers(a, b any) (order int, ok bool) {
	x, xOK := Float(a)
	y, yOK := Float(b)
	switch {
	case !xOK || !yOK:
		return 0, false
	case x == y && math.Abs(x) >= 1<<53:
		// Whole numbers this large may differ and still round to one float.
		return exactly(a).Cmp(exactly(b)), true
	}
	return cmp.Compare(x, y), true
}

func exactly(number any) *big.Float {
	if f, isFloat := number.(float64); isFloat {
		return big.NewFloat(f)
	}
	return new(big.Float).SetInt64(reflect.ValueOf(number).Int())
}

// Float converts any number. It gives zero and false for what is none.
func Float(v any) (float64, bool) {
	switch v := v.(type) {
	case int:
		return float64(v), true
	case int64:
		return float64(v), true
	}
	f, ok := v.(float64)
	return f, ok
}

// Copy returns a deep copy of v, which the caller may change.
func Copy(v any) any {
	switch v := v.(type) {
	case []any:
		return lo.Map(v, func(item any, _ int) any { return Copy(item) })
	case map[string]any:
		return lo.MapValues(v, func(item any, _ string) any { return Copy(item) })
	}
	return v
}

// Merge merges maps deeply; for anything else, nil and lists included, b wins.
// The result is a new map that shares values with both.
func Merge(a, b map[string]any) map[string]any {
	out := make(map[string]any, max(len(a), len(b)))
	maps.Copy(out, a)
	for key, over := range b {
		if overMap, ok := over.(map[string]any); ok {
			if under, ok := out[key].(map[string]any); ok {
				over = Merge(under, overMap)
			}
		}
		out[key] = over
	}
	return out
}

// Field returns the value at a path of map keys, and whether there is one.
func Field(v any, path ...string) (any, bool) {
	for _, key := range path {
		fields, _ := v.(map[string]any)
		var ok bool
		if v, ok = fields[key]; !ok {
			return nil, false
		}
	}
	return v, true
}

// At returns the value at a path of map keys, or nil if there is none.
func At(v any, path ...string) any {
	field, _ := Field(v, path...)
	return field
}

// String returns the string at a path of map keys, or "" if there is none.
func String(v any, path ...string) string {
	text, _ := At(v, path...).(string)
	return text
}

// List returns the list at a path of map keys, or nil if there is none.
func List(v any, path ...string) []any {
	items, _ := At(v, path...).([]any)
	return items
}

// Map returns the map at a path of map keys, or nil if there is none.
func Map(v any, path ...string) map[string]any {
	entries, _ := At(v, path...).(map[string]any)
	return entries
}
