package influence

// Traits say where a value may have come from, and what may have been done to it on the way.
type Traits uint64

const (
	// Secret means that it may be a Secret's value, or be made from one.
	Secret Traits = 1 << iota
	// Foreign means that it may come from elsewhere than the workflow's text and params, such as from the subject.
	Foreign
	// Composed means that the workflow has put it together from pieces.
	Composed
	// Path means that the author has called it a URL's path of several segments.
	Path
	// These mean that the author has escaped it for a URL, a JSON pointer, a JSON string and XML.
	PercentEscaped
	TildeEscaped
	BackslashEscaped
	EntityEscaped

	// Escaped is any of those four.
	Escaped = PercentEscaped | TildeEscaped | BackslashEscaped | EntityEscaped
)

// Draws are the traits that tell which calls of randomString a value may come from.
const Draws = ^Traits(0) >> firstDraw << firstDraw

const firstDraw = 16

// Draw is the trait of the nth such call. If there are very many, some share one.
func Draw(n int) Traits { return 1 << (firstDraw + n%(64-firstDraw)) }

// Having is a cause that holds no step, and gives these traits to whatever it bears on.
func Having(traits Traits) *Cause {
	if traits == 0 {
		return nil
	}
	return &Cause{traits: traits}
}

// Traits returns those of the thing that the cause bears on.
func (c *Cause) Traits() Traits {
	if c == nil {
		return 0
	}
	return c.traits
}

// Has reports whether the thing may have a trait.
func (c *Cause) Has(trait Traits) bool { return c.Traits()&trait != 0 }

// Without gives the same steps, for a thing that has lost some traits.
func (c *Cause) Without(traits Traits) *Cause {
	if !c.Has(traits) {
		return c
	}
	return &Cause{from: []*Cause{c}, unsteady: c.unsteady, readiness: c.readiness, traits: c.traits &^ traits}
}

// Remade is new text or numbers that are made from some values. It has their traits, and none of their steps.
func Remade(from ...*Value) *Value { return Of(Having(Computed(from...).All().Traits())) }
