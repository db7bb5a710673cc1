package input

import (
	"fmt"
	"reflect"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

func (d *decoder) decodeScalar(v any, s *shape, into reflect.Value, at *location) bool {
	written, isText := v.(string)
	truth, isBoolean := v.(bool)
	whole, isWhole := v.(int64)
	fraction, isFraction := v.(float64)
	switch {
	case s.kind == text && isText:
		into.SetString(written)
	case s.kind == boolean && isBoolean:
		into.SetBool(truth)
	case s.kind == duration && isText:
		length, err := value.ParseDuration(written)
		if err != nil {
			d.fail(at.site().Place, durationHint, "%s is not a duration", template.Quote(written))
			return false
		}
		into.SetInt(int64(length))
	case s.kind == integer && isWhole && into.CanInt() && !into.OverflowInt(whole):
		into.SetInt(whole)
	case s.kind == integer && isWhole && into.CanUint() && whole >= 0 && !into.OverflowUint(uint64(whole)):
		into.SetUint(uint64(whole))
	case s.kind == integer && isWhole:
		d.fail(at.site().Place, "", "%d is out of range for %s", whole, s.typ.Kind())
		return false
	case s.kind == number && isWhole:
		into.SetFloat(float64(whole))
	case s.kind == number && isFraction:
		into.SetFloat(fraction)
	default:
		return d.mismatch(v, s, at)
	}
	return true
}

const durationHint = "write it as in 30s, 5m or 1d"

var wanted = map[kind]string{
	text: "a string", boolean: "true or false", integer: "a whole number", number: "a number", duration: "a duration",
	list: "a list", dictionary: "a map", record: "a map",
}

// mismatch reports a value of the wrong type, and returns false.
func (d *decoder) mismatch(v any, s *shape, at *location) bool {
	site, got := at.site(), TypeName(v)
	_, isFraction := v.(float64)
	if isFraction && s.kind == integer {
		got = "a fraction"
	}
	_, isText := v.(string)
	literal := site.node != nil && site.node.Kind == schema.Scalar && !strings.Contains(site.node.Written(), "${{")
	var hint string
	switch _, err := value.Text(v); {
	case s.kind == duration:
		hint = durationHint
	case s.kind == text && err == nil && literal:
		hint = fmt.Sprintf("write %q", site.node.Written())
	case s.kind == text && err == nil:
		hint = "convert it with string(…)"
	case s.kind == integer && !literal && (isText && v != "" || isFraction):
		hint = "convert it with int(…)"
	case (s.kind == integer || s.kind == number || s.kind == boolean) && isText && literal:
		hint = "write it without quotes, or as a ${{ }}"
	case s.kind == list && v != nil:
		hint = `begin each item with "- "`
	}
	d.fail(site.Place, hint, "must be %s, not %s", wanted[s.kind], got)
	return false
}

// TypeName is value.TypeName in the words of a document, where there is null but no nil.
func TypeName(v any) string {
	if v == nil {
		return "null"
	}
	return value.TypeName(v)
}
