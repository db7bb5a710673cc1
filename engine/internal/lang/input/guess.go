package input

import (
	"reflect"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/step"
)

// maxChoices is how many unknown booleans and pointers are tried both ways. Any further boolean is taken to be true,
// and any further pointer to be set.
const maxChoices = 10

// variants fills the step's struct in each way that a partly known input may turn out, as step.Needer describes.
func (in *Input) variants(with any) (variants []step.Step) {
	for way, choices := 0, 0; way < 1<<min(choices, maxChoices); way++ {
		filled, g := in.definition.New(), guesser{way: way}
		g.fill(with, in.shape, reflect.ValueOf(filled).Elem(), in.root)
		variants, choices = append(variants, filled), max(choices, g.choices)
	}
	return variants
}

// A guesser fills a step's struct from a value of package partial.
type guesser struct {
	// way has a bit for each choice, which says how to take it. choices counts those that have been made.
	way, choices int
	// within are the shapes being filled with unknowns, since a type may contain itself.
	within map[*shape]bool
}

func (g *guesser) choose() bool {
	g.choices++
	return g.way>>(g.choices-1)&1 == 0
}

func (g *guesser) fill(v any, s *shape, into reflect.Value, at *location) {
	maybe, mayBeAbsent := v.(partial.Maybe)
	_, isResolved := v.(resolved)
	switch {
	case value.IsNil(v):
	case s.kind == anything:
		into.Set(reflect.ValueOf(v))
	case isResolved || partial.Known(v) && s.kind != record:
		// Mistakes are ignored: a run that has one fails before it makes any call.
		(&decoder{env: &expression.Env{}}).decode(v, s, into, at)
	case mayBeAbsent:
		if g.choose() {
			g.fill(maybe.Value, s, into, at)
		}
	case !partial.IsUnknown(v):
		g.fillParts(v, s, into, at)
	case !g.within[s] && (s.kind != pointer || g.choose()):
		if g.within == nil {
			g.within = map[*shape]bool{}
		}
		g.within[s] = true
		g.fillParts(v, s, into, at)
		delete(g.within, s)
	}
}

func (g *guesser) fillParts(v any, s *shape, into reflect.Value, at *location) {
	switch s.kind {
	case text:
		into.SetString(partial.Text(v))
	case boolean:
		into.SetBool(g.choose())
	case pointer:
		into.Set(reflect.New(s.element.typ))
		g.fill(v, s.element, into.Elem(), at)
	case record:
		for _, f := range s.fields {
			g.fill(partial.Field(v, f.Name), f.shape, into.FieldByIndex(f.index), at.entry(f.Name))
		}
	case list:
		items, isList := v.([]any)
		if !isList {
			items = []any{partial.Unknown}
		}
		into.Set(reflect.MakeSlice(s.typ, len(items), len(items)))
		for i, item := range items {
			if s.element.kind != anything {
				item = partial.Present(item)
			}
			g.fill(item, s.element, into.Index(i), at.item(i, len(items)))
		}
	case dictionary:
		entries, isMap := v.(map[string]any)
		if !isMap {
			entries = partial.Open(map[string]any{})
		}
		into.Set(reflect.MakeMap(s.typ))
		for key, entry := range entries {
			element := reflect.New(s.element.typ).Elem()
			g.fill(entry, s.element, element, at.entry(key))
			into.SetMapIndex(reflect.ValueOf(key).Convert(s.typ.Key()), element)
		}
	default:
	}
}
