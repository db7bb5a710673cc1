package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

var selectorType = reflect.TypeFor[step.Selector]()

// A decoder fills a step's struct from a value. At load it is given a template's sketch, so that
// one set of rules finds a mistake as early as it can be known.
type decoder struct {
	// env is nil at load.
	env      *expression.Env
	mistakes []mistake
	// failure is that of computing a connection, in a run.
	failure error
	// incomplete is true if some part was not known, and booleanUnknown if that may have been a boolean input.
	incomplete, booleanUnknown bool
}

type mistake struct {
	place         template.Place
	message, hint string
}

func (d *decoder) fail(place template.Place, hint, format string, args ...any) {
	d.mistakes = append(d.mistakes, mistake{place, fmt.Sprintf(format, args...), hint})
}

// err gives the first mistake as a Terminal error.
func (d *decoder) err() error {
	if len(d.mistakes) == 0 {
		return d.failure
	}
	m := d.mistakes[0]
	return m.place.Errorf("%s", strings.TrimSuffix(m.message+"; "+m.hint, "; "))
}

func (d *decoder) report(problems *schema.Problems) {
	for _, m := range d.mistakes {
		problems.Add(m.place.Span, "%s: %s", m.place.Path, m.message).Hint = m.hint
	}
}

// decode reports whether it stored v. A map or list is stored with what is known of it.
func (d *decoder) decode(v any, s *shape, into reflect.Value, at *location) bool {
	switch v := v.(type) {
	case partial.Maybe:
		d.incomplete = true
		d.decode(v.Value, s, reflect.New(s.typ).Elem(), at)
		return false
	case template.Unknown:
		d.incomplete = true
		d.booleanUnknown = d.booleanUnknown || s.pointee().kind == boolean
		if v.Text && slices.Contains([]kind{boolean, integer, number, list, dictionary, record}, s.pointee().kind) && s.pointee().shorthand() == nil {
			d.mismatch("", s.pointee(), at)
		}
		return false
	case resolved:
		return d.store(v, into, s)
	case connected:
		return d.connect(v, into)
	}
	switch s.kind {
	case anything:
		if v = d.known(v); v != nil {
			into.Set(reflect.ValueOf(v))
		}
		return true
	case pointer:
		return d.decodePointer(v, s, into, at)
	case custom:
		return d.decodeCustom(v, into, at)
	case list:
		return d.decodeList(v, s, into, at)
	case dictionary:
		return d.decodeDictionary(v, s, into, at)
	case record:
		return d.decodeRecord(v, s, into, at)
	case lazy, file, files, finalizer, connection:
		if name, _ := v.(string); s.kind == files && isURL(name) {
			into.Set(reflect.ValueOf(step.Files{Name: name}))
			return true
		}
		d.fail(at.site().Place, "", notWritten)
		return false
	default:
		return d.decodeScalar(v, s, into, at)
	}
}

func (d *decoder) decodePointer(v any, s *shape, into reflect.Value, at *location) bool {
	if v == nil && s.pointee().kind != custom {
		return true
	}
	// What a default points to may be shared among runs.
	target := reflect.New(s.element.typ)
	if !into.IsNil() {
		target.Elem().Set(into.Elem())
	}
	stored := d.decode(v, s.element, target.Elem(), at)
	if stored {
		into.Set(target)
	}
	return stored
}

func (d *decoder) decodeList(v any, s *shape, into reflect.Value, at *location) bool {
	items, ok := v.([]any)
	if !ok {
		return d.mismatch(v, s, at)
	}
	if s.typ == reflect.TypeOf(items) {
		into.Set(reflect.ValueOf(d.known(v)))
		return true
	}
	out := reflect.MakeSlice(s.typ, 0, len(items))
	for i, item := range items {
		if element := reflect.New(s.element.typ).Elem(); d.decode(item, s.element, element, at.item(i, len(items))) {
			out = reflect.Append(out, element)
		}
	}
	into.Set(out)
	return true
}

func (d *decoder) decodeDictionary(v any, s *shape, into reflect.Value, at *location) bool {
	entries, _, ok := d.entries(v)
	if !ok {
		return d.mismatch(v, s, at)
	}
	if reflect.TypeOf(entries).ConvertibleTo(s.typ) {
		into.Set(reflect.ValueOf(d.known(v)).Convert(s.typ))
		return true
	}
	out := reflect.MakeMapWithSize(s.typ, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if element := reflect.New(s.element.typ).Elem(); d.decode(entries[key], s.element, element, at.entry(key)) {
			out.SetMapIndex(reflect.ValueOf(key).Convert(s.typ.Key()), element)
		}
	}
	into.Set(out)
	return true
}

// entries returns the known entries of a map, and whether it may have more.
func (d *decoder) entries(v any) (entries map[string]any, open, ok bool) {
	entries, ok = v.(map[string]any)
	if open = d.env == nil && partial.IsOpen(entries); open {
		d.incomplete, entries = true, maps.Clone(entries)
		delete(entries, partial.Unknown)
	}
	return entries, open, ok
}

func (d *decoder) decodeCustom(v any, into reflect.Value, at *location) bool {
	probe := decoder{env: d.env}
	if probe.known(v); probe.incomplete {
		d.incomplete = true
		if entries, _, isMap := d.entries(v); isMap && into.Type() == selectorType {
			d.checkSelectorKeys(entries, at)
		}
		return false
	}
	encoded, err := value.ToJSON(v)
	if err == nil {
		err = into.Addr().Interface().(json.Unmarshaler).UnmarshalJSON([]byte(encoded))
	}
	if err == nil {
		return true
	}
	// A parser's message may quote a fragment, which nothing would mask.
	if d.env != nil && d.env.Secrets.In(v) {
		err = errors.New("is not valid, and the cause is withheld since the value holds a secret")
	}
	d.fail(at.site().Place, "", "%v", err)
	return false
}

// checkSelectorKeys finds labels that are not under matchLabels, whatever their values will be.
func (d *decoder) checkSelectorKeys(entries map[string]any, at *location) {
	keys := lo.MapValues(entries, func(any, string) any { return nil })
	if _, err := object.Selector(keys); err != nil {
		d.fail(at.site().Place, "", "%v", err)
	}
}

// known strips a sketch of all that is not known. At run time it returns v itself.
func (d *decoder) known(v any) any {
	if d.env != nil {
		return v
	}
	switch v := v.(type) {
	case template.Unknown, partial.Maybe:
		d.incomplete = true
		return nil
	case []any:
		items := make([]any, 0, len(v))
		for _, item := range v {
			if kept := d.known(item); kept != nil || item == nil {
				items = append(items, kept)
			}
		}
		return items
	}
	entries, _, ok := d.entries(v)
	if !ok {
		return v
	}
	out := make(map[string]any, len(entries))
	for key, entry := range entries {
		if kept := d.known(entry); kept != nil || entry == nil {
			out[key] = kept
		}
	}
	return out
}

func (d *decoder) decodeScalar(v any, s *shape, into reflect.Value, at *location) bool {
	written, isText := v.(string)
	truth, isBoolean := v.(bool)
	whole, isWhole := v.(int64)
	float, isNumber := value.Float(v)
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
	case s.kind == number && isNumber:
		into.SetFloat(float)
	default:
		return d.mismatch(v, s, at)
	}
	return true
}

const (
	durationHint = "write it as in 30s, 5m or 1d"
	notWritten   = "must be written directly, not come from $merge or from an expression around it"
)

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
