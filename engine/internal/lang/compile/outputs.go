package compile

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// visible returns the steps that have run, in this list and in those around it.
func (f *frame) visible() (steps []*program.Step) {
	for ; f != nil; f = f.parent {
		steps = append(steps, f.done...)
	}
	return steps
}

// find is withID for the visible steps.
func (f *frame) find(id string) (found *program.Step) {
	for ; f != nil && found == nil; f = f.parent {
		found = withID(f.done, id)
	}
	return found
}

func withID(steps []*program.Step, id string) *program.Step {
	for _, s := range steps {
		if s.ID == id && id != "" {
			return s
		}
	}
	return nil
}

func ids(steps []*program.Step) (all []string) {
	for _, s := range steps {
		if s.ID != "" {
			all = append(all, s.ID)
		}
	}
	return all
}

// inside returns the steps of a group or a file, and whether the step is one.
func inside(s *program.Step) ([]*program.Step, bool) {
	switch {
	case s.Group != nil:
		return s.Group.Steps, true
	case s.File != nil:
		return s.File.Steps, true
	}
	return nil, false
}

// markRead marks the outputs of these steps, and all that are part of them.
func markRead(steps ...*program.Step) {
	for _, s := range steps {
		if s.ID != "" {
			s.OutputRead = true
			inner, _ := inside(s)
			markRead(inner...)
		}
	}
}

// checkSteps resolves a use of `steps`, and marks every output that it may read. Pruning relies on those marks.
func (c *compiler) checkSteps(use template.Use) bool {
	if len(use.Path) == 0 {
		markRead(c.frame.visible()...)
		return true
	}
	s := c.resolve(use)
	for depth := 1; s != nil; depth++ {
		inner, isGroup := inside(s)
		if !isGroup || s.For != nil || depth == len(use.Path) {
			markRead(s)
			return true
		}
		s.OutputRead = true
		id, group := use.Path[depth], s
		if s = withID(inner, id); s == nil && !c.unreadable[group] {
			c.problems.Add(use.Span(depth+1), "%s has no step with the id %q", group.ID, id).Hint = spelling.Suggest(id, ids(inner))
		}
	}
	return false
}

func (c *compiler) checkErrors(use template.Use) bool {
	if len(use.Path) == 0 {
		for _, s := range c.frame.visible() {
			s.ErrorRead = true
		}
		return true
	}
	switch s := c.resolve(use); {
	case s == nil:
	case !s.Continue && !c.unreadable[s]:
		c.problems.Add(use.Span(1), "errors.%s is never set, since a failure of that step stops the run", s.ID).Hint = "give the step onError: continue"
	case len(use.Path) > 1:
		c.problems.Add(use.Span(2), "errors.%s is a message, and has no fields", s.ID)
	default:
		s.ErrorRead = true
		return true
	}
	return false
}

// resolve returns the step that steps.<id> or errors.<id> means, or says why there is none.
func (c *compiler) resolve(use template.Use) *program.Step {
	id := use.Path[0]
	if s := c.frame.find(id); s != nil {
		return s
	}
	visible := c.frame.visible()
	top, later, lostID := c.frame, false, false
	for f := c.frame; f != nil; f = f.parent {
		top, later, lostID = f, later || declares(f.rest, id), lostID || f.lostID
	}
	switch path := pathTo(visible, id); {
	case path != nil:
		problem := c.problems.Add(use.Span(1), "step %q is inside a group, and not visible here", id)
		if strings.HasPrefix(use.Text, "errors") {
			problem.Hint = "give the group an id and onError: continue, and read its error"
		} else if slices.Contains(path, "") {
			problem.Hint = "give the group an id, and read steps.<group>." + id
		} else {
			problem.Hint = "write steps." + strings.Join(path, ".")
		}
	case later:
		c.problems.Add(use.Span(1), "step %q has not finished at this point", id).Hint = "a step sees only the steps before it"
	case pathTo(top.main, id) != nil:
		c.problems.Add(use.Span(1), "teardown cannot see step %q", id).Hint = "it runs without the workflow's steps; read what it needs again"
	case !lostID:
		problem := c.problems.Add(use.Span(1), "no step has the id %q", id)
		if problem.Hint = spelling.Suggest(id, ids(visible)); len(top.using) > 0 && spelling.Nearest(id, ids(visible)) == "" {
			problem.Hint = `a file sees only its own steps; pass the value in "with"`
		}
	}
	return nil
}

// pathTo returns the ids that lead to a step, ending with its own, or nil.
func pathTo(steps []*program.Step, id string) []string {
	for _, s := range steps {
		if s.ID == id {
			return []string{id}
		}
		inner, _ := inside(s)
		if path := pathTo(inner, id); path != nil {
			return append([]string{s.ID}, path...)
		}
	}
	return nil
}

func declares(steps []schema.Step, id string) bool {
	return slices.ContainsFunc(steps, func(s schema.Step) bool { return s.ID == id || declares(s.Steps, id) })
}
