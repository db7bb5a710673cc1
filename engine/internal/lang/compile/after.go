package compile

import (
	"slices"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

const waitHint = "wait for it in a step of its own, before this one"

// after compiles a step's `after` and `prune`. The frame is that of the list which the step is in.
func (c *compiler) after(f *frame, context template.Context, written schema.Step, s *program.Step) {
	if written.Prune != nil {
		meant, known := setting[bool](context, written.Prune, "prune")
		// A check must hold for whatever a required param will be.
		c.pruneMeant[s] = meant || !known && len(c.badParams) > 0
	}
	if written.After == nil {
		return
	}
	s.After = context.Condition(written.After, "after")
	// Neither comes back to a step that it has passed, so "not yet" would mean never.
	switch at := keySpan(written.Origin, "after"); {
	case f.tick:
		c.problems.Add(at, "after is for a reconcile, and a tick does not run a step again").Hint = waitHint
	case f.once:
		c.problems.Add(at, "after is for a reconcile, and under once a step is not run again").Hint = "put it beside once, or " + waitHint
	case c.inTeardown:
		c.problems.Add(at, "after is for a reconcile, and a teardown would end without the objects").Hint = waitHint
	}
}

// noteApplies fills in Applies for a step that has been compiled, and refuses the fields that mean nothing without it.
func (c *compiler) noteApplies(written schema.Step, s *program.Step) {
	inner, isGroup := inside(s)
	if s.Group != nil && s.Group.Finally != nil {
		inner = slices.Concat(inner, s.Group.Finally.Steps)
	}
	switch {
	case c.unreadable[s]:
		s.Applies = true
	case isGroup:
		s.Applies = slices.ContainsFunc(inner, func(s *program.Step) bool { return s.Applies })
	case s.Let == nil:
		s.Applies = s.Plugin == nil || s.Plugin.Input == nil || s.Plugin.Input.Applying().May
	}
	if s.Applies {
		return
	}
	why := written.Uses + " applies none"
	if s.Let != nil {
		why = "a let applies none"
	} else if s.Group != nil {
		why = "no step of this group does"
	}
	for field, hint := range map[string]string{"after": "to skip the step, write if", "prune": "leave it out"} {
		if _, ok := given(written.Origin, field); ok {
			c.problems.Add(keySpan(written.Origin, field), "%s is for a step that applies objects, and %s", field, why).Hint = hint
		}
	}
}
