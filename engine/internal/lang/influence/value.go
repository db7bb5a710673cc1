package influence

import (
	"iter"
	"maps"
)

// mostParts is the size past which values are no longer combined part by part. Lets that each name the last one
// twice would otherwise take for ever.
const mostParts = 1000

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

// A field hides those of its name that come after it. They are a list so that adding one copies nothing.
type field struct {
	name  string
	value *Value
	next  *field
}

// Omit is the value that leaves out its key or item.
var Omit = &Value{mayOmit: true}

// Of is a value of which nothing is known but its cause.
func Of(c *Cause) *Value { return (*Value)(nil).With(c) }

// read gives a copy to look at or to change.
func (v *Value) read() Value {
	if v == nil {
		return Value{}
	}
	return *v
}

func (v *Value) hold(part *Value) {
	if part != nil {
		v.inside, v.parts = Join(v.inside, part.All()), min(v.parts+1+part.parts, mostParts+1)
	}
}

// With adds a cause that bears on all of the value.
func (v *Value) With(c *Cause) *Value {
	if c == nil {
		return v
	}
	out := v.read()
	out.whole = Join(out.whole, c)
	return &out
}

// Whole bears on whether the value is there. For a scalar it is all that there is.
func (v *Value) Whole() *Cause { return v.read().whole }

// Members bears on which items or keys it has.
func (v *Value) Members() *Cause { return Join(v.read().whole, v.read().keys, v.read().length) }

// All bears on any part of it.
func (v *Value) All() *Cause { return Join(v.Members(), v.read().inside.WithoutReadiness()) }

func (v *Value) under(name string) *Value {
	for f := v.read().fields; f != nil; f = f.next {
		if f.name == name {
			return f.value
		}
	}
	return v.read().rest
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
	from := v.bounded().read()
	element := Either(from.item, from.rest)
	for f := from.fields; f != nil; f = f.next {
		element = Either(element, f.value)
	}
	return element.With(from.whole)
}

// Set gives a map with one more entry. If that may be omitted, what the map had under the name shows through.
func (v *Value) Set(name string, entry *Value) *Value {
	out := v.read()
	if entry.read().mayOmit {
		out.keys, entry = Join(out.keys, entry.whole), Either(entry.kept(), v.bounded().under(name))
	}
	if entry == nil && out.parts <= mostParts && v.under(name) == nil {
		return v
	}
	out.fields, out.parts = &field{name, entry, out.fields}, out.parts+1
	out.hold(entry)
	return &out
}

// SetComputed is Set for a key that only a run can tell.
func (v *Value) SetComputed(key *Cause, entry *Value) *Value {
	other := &Value{keys: key, rest: entry.kept().With(key)}
	if entry.read().mayOmit {
		other.keys = Join(key, entry.whole)
	}
	other.hold(other.rest)
	return Either(v, other)
}

// ListOf is a list of any number of such items. The cause bears on which those are.
func ListOf(item *Value, length *Cause) *Value {
	if item.read().mayOmit {
		length = Join(length, item.whole)
	}
	if item == nil && length == nil {
		return nil
	}
	list := &Value{length: length, item: item.kept()}
	list.hold(list.item)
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
	out.hold(out.rest)
	for name := range from.named() {
		out = out.Set(name, from.Field(name))
	}
	return out
}

func (v *Value) kept() *Value {
	if !v.read().mayOmit {
		return v
	}
	out := *v
	out.mayOmit = false
	return &out
}

func (v *Value) bounded() *Value {
	if v.read().parts <= mostParts {
		return v
	}
	return &Value{whole: v.All(), mayOmit: v.mayOmit}
}

// named yields the fields that are not hidden.
func (v *Value) named() iter.Seq2[string, *Value] {
	return func(yield func(string, *Value) bool) {
		seen := map[string]bool{}
		for f := v.read().fields; f != nil; f = f.next {
			if !seen[f.name] && !yield(f.name, f.value) {
				return
			}
			seen[f.name] = true
		}
	}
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
	out.hold(out.rest)
	out.hold(out.item)
	add := func(name string, entry *Value) {
		out.fields, out.parts = &field{name, entry, out.fields}, out.parts+1
		out.hold(entry)
	}
	unmatched := maps.Collect(b.named())
	for name, entry := range a.named() {
		other, inBoth := unmatched[name]
		if !inBoth {
			other = b.rest
		}
		delete(unmatched, name)
		add(name, Either(entry, other))
	}
	for name, entry := range b.named() {
		if _, onlyHere := unmatched[name]; onlyHere {
			add(name, Either(a.rest, entry))
		}
	}
	return out
}

// Computed is what a function makes of its arguments, in a way that is not followed.
func Computed(arguments ...*Value) *Value {
	var out Value
	for _, argument := range arguments {
		out.whole, out.mayOmit = Join(out.whole, argument.All()), out.mayOmit || argument.read().mayOmit
	}
	if out == (Value{}) {
		return nil
	}
	return &out
}
