package typecheck

import (
	"reflect"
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
	// Declared means that the map's keys are names which steps give, so none of them is optional.
	Declared bool

	// isQuantity and isBase64 are rules for a string's text.
	isQuantity, isBase64 bool
	// isObject marks a whole object, and isIdentity its apiVersion and kind.
	isObject, isIdentity bool
	// id is the kind of a whole object, if that is known.
	id kinds.ID
	// pairOf is the map of which this list is a key and its value.
	pairOf *Type
	// guess is set for an object whose kind is not known, and for its parts.
	guess *guess
	// either holds the types that a union stands for.
	either []*Type
	// merged holds the maps whose keys this one has too, with all that is merged into those.
	merged []*Type
}

// A Literal is a value as it was written. Its places are zero if it is part of an expression.
type Literal struct {
	At schema.Span
	// Keys are the places of a map's keys, and Items a list's items.
	Keys  map[string]schema.Span
	Items []*Type
	// Steady means that no item is left out or repeated, so each has its position.
	Steady bool
	// Text is that of a scalar. If an expression stands at this place, Computed is its type instead.
	Text     string
	Computed *Type
}

// Nil is the type of a value that is always nil or left out.
var Nil = &Type{}

// Of returns the type about which only its sort is known.
func Of(sort Sort) *Type { return &Type{Sort: sort, Open: true} }

func ListOf(item *Type) *Type { return &Type{Sort: List, Item: item} }

// Tuple returns the type of a list that has just these items.
func Tuple(items ...*Type) *Type {
	return &Type{Sort: List, Item: Union(items...), Literal: &Literal{Items: items, Steady: true}}
}

// WrittenMap returns the type of a map of the author's, for the caller to Put its keys in.
func WrittenMap(at schema.Span) *Type {
	return &Type{Sort: Map, Fields: map[string]*Type{}, Literal: &Literal{At: at, Keys: map[string]schema.Span{}}}
}

// Put adds a key, which is written at a place, to a WrittenMap that is being made.
func (t *Type) Put(name string, at schema.Span, field *Type) {
	t.Fields[name], t.Literal.Keys[name] = field, at
}

func (t *Type) writtenKeys() map[string]schema.Span {
	if t.Literal == nil {
		return nil
	}
	return t.Literal.Keys
}

// Placed returns the type of an expression at a place in a literal.
func Placed(t *Type, at schema.Span) *Type {
	if t == nil {
		return nil
	}
	return &Type{Sort: t.Sort, either: t.choices(), Literal: &Literal{At: at, Computed: t}}
}

// Never reports whether the value is known to be of none of these sorts, unless it is nil.
func (t *Type) Never(sort Sort) bool { return t != nil && t.Sort != 0 && t.Sort&sort == 0 }

// owner returns the name of the kind whose schema a type is part of. For a part of metadata it names no kind.
func (t *Type) owner() string {
	kind, _, _ := strings.Cut(t.Name, " ")
	return kind
}

// title names the schemas that the type comes from. It is empty for a value that the author built.
func (t *Type) title() string {
	names := lo.Map(t.layers(), func(choice *Type, _ int) string { return choice.Name })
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

// isAuthorsScalar reports whether the value is a scalar that comes from no schema.
func (t *Type) isAuthorsScalar() bool { return t.Name == "" && t.Never(List|Map) }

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
