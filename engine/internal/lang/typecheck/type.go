package typecheck

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/schema"
)

// A Sort is a set of JSON types.
type Sort uint8

// A Fraction is a number that is not whole.
const (
	String Sort = 1 << iota
	Whole
	Fraction
	Boolean
	List
	Map

	Number = Whole | Fraction
	Scalar = String | Number | Boolean
)

// String words the sort for a message, as in "a string or a number".
func (s Sort) String() string {
	var words []string
	for _, named := range []struct {
		sort Sort
		word string
	}{
		{String, "a string"}, {Number, "a number"}, {Whole, "a whole number"}, {Fraction, "a fraction"},
		{Boolean, "a boolean"}, {List, "a list"}, {Map, "a map"},
	} {
		if s&named.sort == named.sort {
			words, s = append(words, named.word), s&^named.sort
		}
	}
	return strings.Join(words, " or ")
}

// A Type is what a value may be. Any value may also be nil. A nil *Type is unknown, and so never at fault. A Type does
// not change once it is made.
type Type struct {
	Sort Sort
	// Name is what messages call it: a kind, and the path to here.
	Name string
	// Fields are a map's known keys. Unless it is Open, it has no others.
	Fields map[string]*Type
	Open   bool
	// Item is the type of a list's items, or of an open map's other values.
	Item *Type
	// Enum lists the strings that it may be, unless it is empty.
	Enum []string
	// Literal is nil unless the author wrote the value out.
	Literal *Literal

	// isQuantity and isBase64 are rules for a string's text.
	isQuantity, isBase64 bool
	// isObject marks a whole object, and isIdentity its apiVersion and kind.
	isObject, isIdentity bool
	// id is the kind of a whole object, if that is known.
	id kinds.ID
	// pairOf is the map of which this list is a key and its value.
	pairOf *Type
	// either holds the types that a union stands for.
	either []*Type
}

// A Literal is a value as it was written. Its places are zero if it is part of an expression.
type Literal struct {
	At schema.Span
	// Keys are the places of a map's keys, and Items a list's items.
	Keys  map[string]schema.Span
	Items []*Type
	// Text is that of a scalar. If an expression stands at this place, Computed is its type instead.
	Text     string
	Computed *Type
}

// Nil is the type of a value that is always nil or left out.
var Nil = &Type{}

// Of returns the type about which only its sort is known.
func Of(sort Sort) *Type { return &Type{Sort: sort, Open: true} }

func ListOf(item *Type) *Type { return &Type{Sort: List, Item: item} }

// Placed returns the type of an expression at a place in a literal.
func Placed(t *Type, at schema.Span) *Type {
	if t == nil {
		return nil
	}
	return &Type{Sort: t.Sort, either: t.choices(), Literal: &Literal{At: at, Computed: t}}
}

// maxChoices keeps the work in bounds. A wider union is unknown.
const maxChoices = 32

// Union returns the type of a value that may be of any of these.
func Union(types ...*Type) *Type {
	union := &Type{}
	for _, t := range types {
		if t == nil {
			return nil
		}
		union.Sort |= t.Sort
		for _, choice := range t.choices() {
			if !slices.Contains(union.either, choice) {
				union.either = append(union.either, choice)
			}
		}
		if len(union.either) > maxChoices {
			return nil
		}
	}
	if len(union.either) == 1 {
		return union.either[0]
	}
	return union
}

// choices returns the types that a union stands for, or else the type itself. An unknown one has none.
func (t *Type) choices() []*Type {
	if t == nil {
		return nil
	}
	if t.either != nil || t.Sort == 0 {
		return t.either
	}
	return []*Type{t}
}

// Never reports whether the value is known to be of none of these sorts, unless it is nil.
func (t *Type) Never(sort Sort) bool { return t != nil && t.Sort != 0 && t.Sort&sort == 0 }

// owner returns the name of the kind whose schema a type is part of. For a part of metadata it names no kind.
func (t *Type) owner() string {
	kind, _, _ := strings.Cut(t.Name, " ")
	return kind
}

// fromPairs returns the type of a map that is made from a list of pairs. If those came unchanged from a map of a
// schema, it has that map's type.
func (t *Type) fromPairs() *Type {
	pair := t.Element()
	unnamed := func(choice *Type) bool { return choice.Name == "" }
	if pair == nil || pair.pairOf == nil || slices.ContainsFunc(pair.pairOf.choices(), unnamed) {
		return nil
	}
	return pair.pairOf
}

// Field returns the type of a map's value. It reports false if the value cannot have that key.
func (t *Type) Field(name string) (_ *Type, possible bool) {
	if t == nil || t.Sort == 0 {
		return t, true
	}
	var found []*Type
	for _, choice := range t.choices() {
		switch field, known := choice.Fields[name]; {
		case choice.Sort&Map == 0:
		case choice.Open && choice.Literal != nil:
			// $merge or a computed key may supply it.
			found = append(found, nil)
		case known:
			found = append(found, field)
		case choice.Open:
			found = append(found, choice.Item)
		}
	}
	return Union(found...), len(found) > 0
}

// Element returns the type of a list's items or a map's values.
func (t *Type) Element() *Type {
	if t == nil {
		return nil
	}
	var found []*Type
	for _, choice := range t.choices() {
		switch {
		case len(choice.Fields) > 0:
			// Which of them is meant is not known.
			return nil
		case choice.Sort == List || choice.Open:
			found = append(found, choice.Item)
		case choice.Sort != Map:
			return nil
		}
	}
	return Union(found...)
}

// FieldNames returns the keys that the value is known to take, sorted.
func (t *Type) FieldNames() (names []string) {
	for _, choice := range t.choices() {
		names = slices.AppendSeq(names, maps.Keys(choice.Fields))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// title names the schemas that the type comes from. It is empty for a value that the author built.
func (t *Type) title() string {
	names := lo.Map(t.choices(), func(choice *Type, _ int) string { return choice.Name })
	return strings.Join(lo.Without(lo.Uniq(names), ""), " or ")
}

// Values returns the only strings that the value may be, or nil if there is no such list.
func (t *Type) Values() (values []string) {
	for _, choice := range t.choices() {
		if len(choice.Enum) == 0 {
			return nil
		}
		values = append(values, choice.Enum...)
	}
	return values
}

// Written returns the literal that the value is, looking through variables, or else the type itself.
func (t *Type) Written() *Type {
	for t != nil && t.Literal != nil && t.Literal.Computed != nil {
		t = t.Literal.Computed
	}
	return t
}

// PlainText returns the string that is written in this very place, and not reached through an expression.
func (t *Type) PlainText() (text string, at schema.Span, ok bool) {
	if t == nil || t.Sort != String || t.Literal == nil || t.Literal.Computed != nil {
		return "", schema.Span{}, false
	}
	return t.Literal.Text, t.Literal.At, true
}

// IsWrittenMap reports whether the value is a map that the author wrote out.
func (t *Type) IsWrittenMap() bool { return t != nil && t.Literal != nil && t.Sort == Map }

var sorts = map[reflect.Type]Sort{
	reflect.TypeFor[string]():         String,
	reflect.TypeFor[int64]():          Whole,
	reflect.TypeFor[float64]():        Fraction,
	reflect.TypeFor[bool]():           Boolean,
	reflect.TypeFor[[]any]():          List,
	reflect.TypeFor[map[string]any](): Map,
}

// SortOf returns the sort of a plain value, or zero for nil.
func SortOf(v any) Sort { return sorts[reflect.TypeOf(v)] }
