package simpleschema

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/spelling"
)

// A meaning is what a marker does to a schema.
type meaning struct {
	// types are those that it goes on, unless it goes on all. They are worded as goesOn.
	types   []string
	goesOn  string
	repeats bool
	apply   func(*Schema, marker) *mistake
}

func onNumbers(field func(*Schema) **float64) meaning {
	return meaning{types: []string{"integer", "number"}, goesOn: "an integer or a float", apply: func(s *Schema, m marker) *mistake {
		limit, ok := parseFloat(m.value.text)
		switch *field(s) = &limit; {
		case !ok:
			return mustBe(m, "a number")
		case s.Type == "integer" && limit != math.Trunc(limit):
			return mustBe(m, "a whole number")
		case s.Type == "integer" && (limit >= math.MaxInt64 || limit < math.MinInt64):
			// A server holds a bound as a float, and would then refuse every value.
			return wrong(m.value, "leave it out", "this %s is too large for an API server", m.key.text)
		}
		return nil
	}}
}

func onStrings(apply func(*Schema, marker) *mistake) meaning {
	return meaning{types: []string{"string"}, goesOn: "a string", apply: apply}
}

func onLists(apply func(*Schema, marker) *mistake) meaning {
	return meaning{types: []string{"array"}, goesOn: "a list", apply: apply}
}

func count(field func(*Schema) **int64) func(*Schema, marker) *mistake {
	return func(s *Schema, m marker) *mistake {
		n, err := strconv.ParseInt(m.value.text, 10, 64)
		if *field(s) = &n; err != nil || n < 0 {
			return mustBe(m, "a whole number, 0 or more")
		}
		return nil
	}
}

func flag(ifTrue func(*Schema, marker) *mistake) func(*Schema, marker) *mistake {
	return func(s *Schema, m marker) *mistake {
		switch set, err := strconv.ParseBool(m.value.text); {
		case err != nil:
			return mustBe(m, "true or false")
		case set:
			return ifTrue(s, m)
		}
		return nil
	}
}

func isFalse(text string) bool {
	set, err := strconv.ParseBool(text)
	return err == nil && !set
}

var meanings = map[string]meaning{
	"required":    {apply: flag(func(s *Schema, _ marker) *mistake { s.required = true; return nil })},
	"description": {apply: func(s *Schema, m marker) *mistake { s.Description = m.value.text; return nil }},
	"default":     {apply: setDefault},
	"immutable":   {apply: flag(setImmutable)},
	"validation":  {apply: addRule, repeats: true},
	"enum":        {types: []string{"string", "integer"}, goesOn: "a string or an integer", apply: setEnum},
	"minimum":     onNumbers(func(s *Schema) **float64 { return &s.Minimum }),
	"maximum":     onNumbers(func(s *Schema) **float64 { return &s.Maximum }),
	"pattern":     onStrings(setPattern),
	"minLength":   onStrings(count(func(s *Schema) **int64 { return &s.MinLength })),
	"maxLength":   onStrings(count(func(s *Schema) **int64 { return &s.MaxLength })),
	"minItems":    onLists(count(func(s *Schema) **int64 { return &s.MinItems })),
	"maxItems":    onLists(count(func(s *Schema) **int64 { return &s.MaxItems })),
	"uniqueItems": onLists(flag(func(s *Schema, m marker) *mistake { return setListType(s, m, "set") })),
	"listType":    onLists(func(s *Schema, m marker) *mistake { return setListType(s, m, m.value.text) }),
	"listMapKey":  {types: []string{"array"}, goesOn: "a list", apply: addListKey, repeats: true},
}

// Markers lists the markers, for people.
func Markers() string { return strings.Join(slices.Sorted(maps.Keys(meanings)), ", ") + "." }

var typeWords = map[string]string{
	"string": "a string", "integer": "an integer", "number": "a float", "boolean": "a boolean", "array": "a list", "object": "a map",
}

func mustBe(m marker, what string) *mistake {
	return wrong(word{from: m.key.from, to: m.value.to}, "", "%s must be %s, not %q", m.key.text, what, m.value.text)
}

// mark applies a field's markers, and then checks that they agree.
func (r *Reader) mark(s *Schema, d declaration) (mistakes []*mistake) {
	places := map[string]word{}
	brought := map[string]bool{"required": s.required, "immutable": s.immutable, "uniqueItems": s.ListType == "set"}
	for _, m := range d.markers {
		var err *mistake
		_, repeated := places[m.key.text]
		switch means, known := meanings[m.key.text]; {
		case !known && m.key.text == "message":
			err = wrong(m.key, messageHint, "a message belongs to a validation")
		case !known:
			err = wrong(m.key, spelling.Suggest(m.key.text, slices.Collect(maps.Keys(meanings))), "unknown marker %q", m.key.text)
		case repeated && !means.repeats:
			err = wrong(m.key, "", "%s is given twice", m.key.text)
		case brought[m.key.text] && isFalse(m.value.text):
			err = wrong(m.key, "move that marker from the type to the fields that need it", "%s=false cannot undo a marker of %s", m.key.text, d.name.text)
		case s.Type == "" && !s.IntOrString && (m.key.text == "validation" || m.key.text == "immutable" && !isFalse(m.value.text)):
			err = wrong(m.key, "use object", "%s needs a type, and %s takes any value", m.key.text, d.name.text)
		case means.types != nil && !slices.Contains(means.types, s.Type):
			err = wrong(m.key, "", "%s goes on %s, and this is %s", m.key.text, means.goesOn, cmp.Or(typeWords[s.Type], "of several types"))
			if s.Items != nil && slices.Contains(means.types, s.Items.Type) {
				err.hint = "for the items, put it on a type of their own in types"
			}
		default:
			err = means.apply(s, m)
		}
		if places[m.key.text] = (word{from: m.key.from, to: m.value.to}); err != nil {
			mistakes = append(mistakes, err)
		}
	}
	if len(mistakes) > 0 {
		return mistakes
	}
	// What a custom type has brought is reported at its name.
	at := func(key string) word { return cmp.Or(places[key], d.name) }
	err := cmp.Or(
		checkRange(s.Minimum, s.Maximum, "minimum", "maximum", at), checkRange(s.MinLength, s.MaxLength, "minLength", "maxLength", at),
		checkRange(s.MinItems, s.MaxItems, "minItems", "maxItems", at), checkList(s, at), checkItems(s, d),
	)
	if err == nil && len(d.markers) > 0 {
		err = r.checkDefault(s, at("default"))
	}
	if err != nil {
		return []*mistake{err}
	}
	return nil
}

func checkRange[T cmp.Ordered](least, most *T, lower, upper string, at func(string) word) *mistake {
	if least != nil && most != nil && *least > *most {
		return wrong(at(upper), "", "%s is less than %s, so no value fits", upper, lower)
	}
	return nil
}

func parseFloat(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// parseValue reads a default, or a choice of an enum.
func parseValue(s *Schema, text string) (_ any, ok bool) {
	switch s.Type {
	case "string":
		return text, true
	case "integer":
		number, err := strconv.ParseInt(text, 10, 64)
		return number, err == nil
	case "number":
		return parseFloat(text)
	case "boolean":
		truth, err := strconv.ParseBool(text)
		return truth, err == nil
	}
	parsed, err := value.FromJSON(text)
	if _, isWhole := parsed.(int64); s.IntOrString && !isWhole {
		return text, true
	}
	return parsed, err == nil && parsed != nil
}

func setDefault(s *Schema, m marker) *mistake {
	parsed, ok := parseValue(s, m.value.text)
	if s.Default = parsed; ok {
		return nil
	}
	if s.Type == "array" || s.Type == "object" {
		return wrong(m.value, `write it as in ["a","b"] or {"a":1}`, "the default of %s must be JSON", typeWords[s.Type])
	}
	return mustBe(m, cmp.Or(typeWords[s.Type], "JSON"))
}

// maxChecked bounds the work of checking all defaults, in bytes of schema that are gone through.
const maxChecked = 16 * maxSize

func (r *Reader) checkDefault(s *Schema, at word) *mistake {
	if s.Default == nil {
		return nil
	}
	// Each map in it may be given every default of the type.
	text, _ := value.ToJSON(s.Default) // It is plain.
	times := 1 + strings.Count(text, "{") + strings.Count(text, "null")
	if r.spent += s.size * times; r.spent > maxChecked {
		return wrong(at, "", "the defaults are too large")
	}
	plain := s.Plain()
	filled, misfits := structural.ConformValue(s.Default, plain, "default")
	switch {
	case len(misfits.Mistyped) > 0:
		return wrong(at, "", "%s", misfits.Mistyped[0])
	case len(misfits.Unknown) > 0:
		return wrong(at, "", "the type has no field for %s", misfits.Unknown[0])
	}
	if s.demands {
		text, _ = value.ToJSON(filled)
		s.size += len(text)
	}
	if err := structural.CheckValue(filled, plain, "default"); err != nil {
		return wrong(at, "", "%v", err)
	}
	return nil
}

func setEnum(s *Schema, m marker) *mistake {
	s.Enum = nil
	for text := range strings.SplitSeq(m.value.text, ",") {
		text = strings.TrimSpace(text)
		switch choice, ok := parseValue(s, text); {
		case text == "":
			return wrong(m.value, `write it as in enum="a,b"`, "a choice of this enum is empty")
		case !ok:
			return wrong(m.value, "", "%q in this enum is not an integer", text)
		default:
			s.Enum = append(s.Enum, choice)
		}
	}
	return nil
}

func setPattern(s *Schema, m marker) *mistake {
	if s.Pattern = m.value.text; s.Pattern == "" {
		return mustBe(m, "a regular expression")
	}
	if _, err := regexp.Compile(s.Pattern); err != nil {
		return wrong(m.value, "", "pattern: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return nil
}
