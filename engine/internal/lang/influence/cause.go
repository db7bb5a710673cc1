// Package influence says, before a run, which steps' results bear on each part of a value: a result bears on a part if
// a change to the result may change that part. Pruning uses this to tell which reads choose the objects that a run
// applies. The same values also say where text comes from, with its Traits. It knows no step and no syntax. Where it
// cannot tell, it takes everything to bear.
package influence

import "flowd.dev/flowd/schema"

// A Cause is a set of steps whose results bear on something. Nil is the empty set, and none is ever changed.
type Cause struct {
	// step is an ordinal, or zero if the cause only joins others.
	step int
	from []*Cause
	// unsteady and readiness are kept apart from the steps, since some operations drop them and keep the steps.
	unsteady  bool
	readiness *schema.Span
	traits    Traits
}

// Step is the result of the step with this ordinal.
func Step(ordinal int) *Cause { return &Cause{step: ordinal, unsteady: true} }

// Join unites causes.
func Join(causes ...*Cause) *Cause {
	var joined Cause
	for _, c := range causes {
		if c == nil || len(joined.from) > 0 && joined.from[0] == c {
			continue
		}
		joined.from, joined.unsteady = append(joined.from, c), joined.unsteady || c.unsteady
		if joined.traits |= c.traits; joined.readiness == nil {
			joined.readiness = c.readiness
		}
	}
	switch len(joined.from) {
	case 0:
		return nil
	case 1:
		return joined.from[0]
	}
	return &joined
}

// Unsteady reports whether the thing may change when the state of an object that a step has read changes.
func (c *Cause) Unsteady() bool { return c != nil && c.unsteady }

// Steady gives the same steps, for a thing that depends on which objects they read and not on those objects' state.
func (c *Cause) Steady() *Cause {
	if !c.Unsteady() {
		return c
	}
	return &Cause{from: []*Cause{c}, readiness: c.readiness, traits: c.traits}
}

// Readiness reports whether the thing depends on a call of ready(), and returns the expression to blame.
func (c *Cause) Readiness() (at schema.Span, follows bool) {
	if c == nil || c.readiness == nil {
		return at, false
	}
	return *c.readiness, true
}

// WithReadiness gives the same steps, for a thing that depends on ready() through the expression at a place.
func (c *Cause) WithReadiness(at schema.Span) *Cause {
	return &Cause{from: []*Cause{c}, unsteady: c.Unsteady(), readiness: &at, traits: c.Traits()}
}

// TestedAt moves the blame for following ready() to a condition or a loop, which is where an author would mend it.
func (c *Cause) TestedAt(at schema.Span) *Cause {
	if _, follows := c.Readiness(); !follows {
		return c
	}
	return c.WithReadiness(at)
}

// WithoutReadiness gives the same steps, for a thing that depends on ready() too indirectly to be refused for it.
func (c *Cause) WithoutReadiness() *Cause {
	if _, follows := c.Readiness(); !follows {
		return c
	}
	return &Cause{from: []*Cause{c}, unsteady: c.unsteady, traits: c.traits}
}

// Steps returns the ordinals in the set.
func (c *Cause) Steps() map[int]bool {
	steps, seen := map[int]bool{}, map[*Cause]bool{nil: true}
	for todo := []*Cause{c}; len(todo) > 0; {
		c, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if seen[c] {
			continue
		}
		if seen[c], todo = true, append(todo, c.from...); c.step > 0 {
			steps[c.step] = true
		}
	}
	return steps
}
