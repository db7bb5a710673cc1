package template

import (
	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
)

// Sketch returns the value as far as it is known at load. That is a value of package partial, but with an [Unknown]
// in place of each expression.
func (t *Template) Sketch() any { return sketcher{detailed: true}.of(t.root) }

// Outline is Sketch with partial.Unknown in place of each expression.
func (t *Template) Outline() any { return sketcher{}.of(t.root) }

// Unknown stands for a value that only a run can compute.
type Unknown struct {
	// Present is true if it is neither left out nor null, and Text if it is a string.
	Present, Text bool
}

// A sketcher is an estimator that evaluates no expression, so that its result holds in every run.
type sketcher struct {
	estimator
	detailed bool
}

func (s sketcher) of(p part) any {
	if sketch := analyse(s, p); !value.IsNil(sketch) {
		return sketch
	}
	return nil
}

func (s sketcher) unknown(detail Unknown) any {
	if s.detailed {
		return detail
	}
	return partial.Unknown
}

func (s sketcher) expression(w whole) any {
	return s.unknown(Unknown{Present: w.present && w.compiled != nil})
}

func (s sketcher) text(joined) any { return s.unknown(Unknown{Present: true, Text: true}) }

func (s sketcher) captured(c captured) any {
	result := c.get(c.fixed)
	if detail, isUnknown := result.(Unknown); isUnknown {
		return s.unknown(detail)
	}
	return result
}

func (s sketcher) guarded(g guarded) any             { return partial.Perhaps(analyse(s, g.body)) }
func (s sketcher) repeat(*Loop) ([]domain[any], any) { return []domain[any]{s}, partial.Unknown }

// mapping looks into the operand of $merge only if all of it is known.
func (sketcher) mapping(m mapping, _ any, entries []entryOf[any]) any {
	out := map[string]any{}
	if m.merge != nil && (!isConstant(m.merge.operand) || m.merge.into(out, nil) != nil) {
		partial.Open(out)
	}
	for _, e := range entries {
		if name, isKnown := e.written.name(); isKnown && e.value != value.Omit {
			out[name] = nullAsNil(e.value)
		} else if !isConstant(e.written.key) {
			partial.Open(out)
		}
	}
	return out
}
