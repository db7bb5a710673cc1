package influence

// maxParts is the size past which a value is treated as a whole. Otherwise lets that each use the one before twice
// would take exponential time.
const maxParts = 1000

// A Value holds the causes of a value's parts. Nil is a value on which nothing bears, and none is ever changed.
type Value struct {
	// whole bears on whether it is there, and on every part of it.
	whole *Cause
	// keys bears on which keys a map has, and length on which items a list has.
	keys, length *Cause
	fields       *field
	// rest is under any key that is not among the fields, and item is any item of a list.
	rest, item *Value
	mayOmit    bool

	// inside unites the causes of the fields, the rest and the item, and parts counts those.
	inside *Cause
	parts  int
}

// A field is an entry in a linked list, and hides later entries of its name. Adding one therefore copies nothing.
type field struct {
	name  string
	value *Value
	next  *field
}

// Omit is the value that leaves out its key or item.
var Omit = &Value{mayOmit: true}

// Of is a value of which nothing is known but its cause.
func Of(c *Cause) *Value { return (*Value)(nil).With(c) }

// orZero gives a copy to look at or to change.
func (v *Value) orZero() Value {
	if v == nil {
		return Value{}
	}
	return *v
}

func (v *Value) include(part *Value) {
	if part != nil {
		v.inside, v.parts = Join(v.inside, part.All()), min(v.parts+1+part.parts, maxParts+1)
	}
}

func (v *Value) add(name string, entry *Value) {
	v.fields, v.parts = &field{name, entry, v.fields}, v.parts+1
	v.include(entry)
}

// With adds a cause that bears on all of the value.
func (v *Value) With(c *Cause) *Value {
	if c == nil {
		return v
	}
	out := v.orZero()
	out.whole = Join(out.whole, c)
	return &out
}

// Whole returns what bears on whether the value is there. For a scalar, that is all that bears on it.
func (v *Value) Whole() *Cause { return v.orZero().whole }

// Members returns what bears on which items or keys the value has.
func (v *Value) Members() *Cause { return Join(v.orZero().whole, v.orZero().keys, v.orZero().length) }

// All returns what bears on any part of the value.
func (v *Value) All() *Cause { return Join(v.Members(), v.orZero().inside.WithoutReadiness()) }

func (v *Value) under(name string) *Value {
	for f := v.orZero().fields; f != nil; f = f.next {
		if f.name == name {
			return f.value
		}
	}
	return v.orZero().rest
}

// Field is the value at a path of keys.
func (v *Value) Field(path ...string) *Value {
	for _, name := range path {
		v = v.under(name).With(v.Whole())
	}
	return v
}

// Element is any item of a list, or any value of a map.
func (v *Value) Element() *Value {
	from := v.bounded().orZero()
	element := Either(from.item, from.rest)
	for f := from.fields; f != nil; f = f.next {
		element = Either(element, f.value)
	}
	return element.With(from.whole)
}

// Item is any item of a list.
func (v *Value) Item() *Value { return v.orZero().item.With(v.Whole()) }

// Innermost is any item of a list, or of a list in it at any depth.
func (v *Value) Innermost() *Value {
	if v.orZero().item == nil {
		return v
	}
	others := *v
	others.item = nil
	return Either(&others, v.item.Innermost())
}

// Set gives a map with one more entry. If the entry may be omitted, the key may also keep its earlier value.
func (v *Value) Set(name string, entry *Value) *Value {
	out := v.orZero()
	if entry.orZero().mayOmit {
		out.keys, entry = Join(out.keys, entry.whole), Either(entry.kept(), v.bounded().under(name))
	}
	if entry == nil && out.parts <= maxParts && v.under(name) == nil {
		return v
	}
	out.add(name, entry)
	return &out
}

// SetComputed is Set for a key that only a run can tell.
func (v *Value) SetComputed(key *Cause, entry *Value) *Value {
	other := &Value{keys: key, rest: entry.kept().With(key)}
	if entry.orZero().mayOmit {
		other.keys = Join(key, entry.whole)
	}
	other.include(other.rest)
	return Either(v, other)
}

// ListOf is a list of any number of such items. The cause bears on which those are.
func ListOf(item *Value, length *Cause) *Value {
	if item.orZero().mayOmit {
		length = Join(length, item.whole)
	}
	if item == nil && length == nil {
		return nil
	}
	list := &Value{length: length, item: item.kept()}
	list.include(list.item)
	return list
}

// Merged is a map with the entries of a map, or of a list of maps. Unlike those, it is itself always there.
func Merged(source *Value) *Value {
	if source = source.bounded(); source == nil {
		return nil
	}
	entries := *source
	entries.item, entries.length = nil, nil
	from := Either(&entries, source.item.With(source.length))
	out := &Value{keys: from.Members(), rest: from.rest.With(from.whole)}
	out.include(out.rest)
	names, _ := from.named()
	for _, name := range names {
		out = out.Set(name, from.Field(name))
	}
	return out
}

func (v *Value) kept() *Value {
	if !v.orZero().mayOmit {
		return v
	}
	out := *v
	out.mayOmit = false
	return &out
}

func (v *Value) bounded() *Value {
	if v.orZero().parts <= maxParts {
		return v
	}
	return &Value{whole: v.All(), mayOmit: v.mayOmit}
}

// named returns the fields that are not hidden: their names in order, and their values.
func (v *Value) named() (names []string, values map[string]*Value) {
	values = map[string]*Value{}
	for f := v.orZero().fields; f != nil; f = f.next {
		if _, hidden := values[f.name]; !hidden {
			names, values[f.name] = append(names, f.name), f.value
		}
	}
	return names, values
}

// Either is a value whose parts may each come from one or the other.
func Either(a, b *Value) *Value {
	switch {
	case a == nil || a == b:
		return b
	case b == nil:
		return a
	}
	a, b = a.bounded(), b.bounded()
	out := &Value{
		whole: Join(a.whole, b.whole), keys: Join(a.keys, b.keys), length: Join(a.length, b.length),
		rest: Either(a.rest, b.rest), item: Either(a.item, b.item), mayOmit: a.mayOmit || b.mayOmit,
	}
	out.include(out.rest)
	out.include(out.item)
	namesA, inA := a.named()
	namesB, inB := b.named()
	for _, name := range namesA {
		other, inBoth := inB[name]
		if !inBoth {
			other = b.rest
		}
		out.add(name, Either(inA[name], other))
	}
	for _, name := range namesB {
		if _, inBoth := inA[name]; !inBoth {
			out.add(name, Either(a.rest, inB[name]))
		}
	}
	return out
}

// Computed is the result of a function that is not looked into: all of each argument bears on all of it.
func Computed(arguments ...*Value) *Value {
	var out Value
	for _, argument := range arguments {
		out.whole, out.mayOmit = Join(out.whole, argument.All()), out.mayOmit || argument.orZero().mayOmit
	}
	if out == (Value{}) {
		return nil
	}
	return &out
}

// IdentityPaths lead to the fields that say which object a manifest is for.
var IdentityPaths = [][]string{{"apiVersion"}, {"kind"}, {"metadata", "namespace"}, {"metadata", "name"}}

// Identity returns what bears on which objects a manifest, or a list of them, is for.
func (v *Value) Identity() *Cause {
	identity := v.orZero().length
	for _, path := range IdentityPaths {
		identity = Join(identity, v.Field(path...).Whole(), v.orZero().item.Field(path...).Whole())
	}
	return identity
}

// Object is a Kubernetes object whose apiVersion, kind, namespace and name are fixed. The cause bears on all the rest.
func Object(content *Cause) *Value {
	open := (*Value)(nil).SetComputed(content, nil)
	return open.Set("apiVersion", nil).Set("kind", nil).Set("metadata", open.Set("namespace", nil).Set("name", nil))
}

// LoopItem is an element as a loop's body sees it. A loop knows an item by its name, so the name counts as steady: it
// cannot change while the item is there.
func (v *Value) LoopItem() *Value {
	element := v.Element()
	whole := element.Whole()
	if !whole.Unsteady() {
		return element
	}
	parts := *element
	parts.whole = whole.Steady()
	return Either(&parts, Either(Object(whole).Set("name", nil), ListOf(Of(whole), whole)))
}
