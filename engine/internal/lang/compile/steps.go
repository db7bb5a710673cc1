package compile

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// A frame is a list of steps that is being compiled.
type frame struct {
	// parent is the list around a group. The top list of a workflow, its teardown or a file has none.
	parent *frame
	// context grows with each let.
	context template.Context
	file    source.File
	// using holds the files that led here, outermost first.
	using []string
	// once means that the steps are in a tick or under once, and tick the first of those.
	once, tick bool
	// path is the ids of the steps that lead here.
	path string
	// main is the workflow's steps, in the top frame of its teardown.
	main []*program.Step

	done []*program.Step
	// rest begins with the step at hand.
	rest []schema.Step
	// lostID means that a problem hid the id of a step that is done.
	lostID bool
}

// child is the frame of steps that are nested at this point.
func (f *frame) child() frame {
	return frame{parent: f, context: f.context, file: f.file, using: f.using, once: f.once, tick: f.tick, path: f.path}
}

// top compiles a list that sees no other steps.
func (c *compiler) top(f *frame, written []schema.Step, variables ...template.Variable) []*program.Step {
	f.context = f.context.Declare(
		template.Variable{Name: "steps", BuiltIn: true, Check: c.checkSteps, Type: c.stepsType},
		template.Variable{Name: "errors", BuiltIn: true, Check: c.checkErrors},
	).Declare(variables...)
	return c.steps(f, written)
}

func (c *compiler) steps(f *frame, written []schema.Step) []*program.Step {
	outer := c.frame
	c.frame = f
	defer func() { c.frame = outer }()
	taken := keys{}
	for f.rest = written; len(f.rest) > 0 && !c.exhausted(); f.rest = f.rest[1:] {
		next := f.rest[0]
		f.lostID = f.lostID || next.Node == nil || !has(next.Origin, "id") && next.Incomplete || has(next.Origin, "id") && next.ID == ""
		if next.Node != nil && next.Node.Kind == schema.Map {
			s := c.step(f, next)
			s.Key, f.done = taken.of(next), append(f.done, s)
		}
	}
	return f.done
}

func (c *compiler) step(f *frame, written schema.Step) *program.Step {
	if c.ordinal++; c.ordinal > maxSteps {
		c.problems.Add(written.Node.Span(), "the workflow has more than %d steps, counting each use of a file", maxSteps)
	}
	s := &program.Step{ID: written.ID, Ordinal: c.ordinal, Continue: written.OnError == "continue"}
	c.unreadable[s] = unsure(written.Origin, "onError", "steps", "uses")
	c.checkID(f, written)

	defer c.enter(written)()
	inner := f.child()
	inner.path = childPath(f.path, s.ID)
	inner.context = c.control(inner.context, written, s)
	c.after(f, inner.context, written, s)
	c.once(&inner, written, s)
	c.timeout(inner.context, written, s)
	c.cluster(inner.context, written, s)

	what := "group"
	switch c.kindOf(written) {
	case "let":
		what = "let"
		s.Let = c.let(f, inner.context, written)
	case "steps":
		s.Group = &program.Group{Steps: c.steps(&inner, written.Steps)}
		s.Group.Leaves, s.Group.Finally = leaves(s.Group.Steps), c.finally(&inner, written)
		c.unreadable[s] = c.unreadable[s] || inner.lostID
	case "uses":
		what = written.Uses
		if strings.HasPrefix(written.Uses, "./") || strings.HasPrefix(written.Uses, "../") {
			s.File = c.file(inner, written, s)
		} else {
			s.Plugin = c.plugin(inner, written)
		}
	default:
		c.unreadable[s] = true
		f.context.Lenient = f.context.Lenient || has(written.Origin, "let")
	}
	c.noteApplies(written, s)
	where := "line"
	if len(f.using) > 0 {
		where = path.Base(f.file.ID()) + " line"
	}
	s.Label = cmp.Or(s.ID, label(what, where, written.Node))
	return s
}

// control compiles the fields that any step may have, and returns the context of what the step does.
func (c *compiler) control(context template.Context, written schema.Step, s *program.Step) template.Context {
	if loop, ok := written.Field("for"); ok {
		s.For = context.Loop(loop.Value, "for")
		context = context.Within(s.For)
	}
	if written.If != nil {
		s.If = context.Condition(written.If, "if")
		context = context.Under(s.If)
	}
	if written.Reason != nil {
		s.Reason = context.Input(written.Reason, "reason", nil)
		switch reason := s.Reason.Sketch().(type) {
		case nil, template.Unknown:
		case string:
			c.checkReason(reason, written.Reason)
		default:
			c.problems.Add(written.Reason.Span(), "reason must be a string, not %s", input.TypeName(reason))
		}
	}
	context.Guarded = context.Guarded || s.Continue && has(written.Origin, "let")
	return context
}

// kindOf returns which of uses, steps and let the step is, or "" if a problem leaves that open.
func (c *compiler) kindOf(written schema.Step) string {
	kinds := slices.DeleteFunc([]string{"uses", "steps", "let"}, func(name string) bool { return !has(written.Origin, name) })
	switch {
	case len(kinds) > 1:
		c.problems.Add(keySpan(written.Origin, kinds[1]), "a step has only one of uses, steps and let, and this has %s", strings.Join(kinds, " and ")).Hint = `begin another step with "- "`
		return ""
	case len(kinds) == 0:
		if !written.Incomplete {
			c.problems.Add(written.Node.Span(), "a step needs one of uses, steps and let")
		}
		return ""
	case kinds[0] != "steps" && has(written.Origin, "finally"):
		c.problems.Add(keySpan(written.Origin, "finally"), "finally goes with steps, not with %s", kinds[0]).Hint = "put the step in a group"
	case kinds[0] != "uses" && has(written.Origin, "with"):
		c.problems.Add(keySpan(written.Origin, "with"), "with goes with uses, not with %s", kinds[0])
	}
	if _, sound := given(written.Origin, kinds[0]); !sound {
		return ""
	}
	return kinds[0]
}

var validID = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`)

func (c *compiler) checkID(f *frame, written schema.Step) {
	id, ok := given(written.Origin, "id")
	switch {
	case !ok:
	case !validID.MatchString(written.ID):
		c.problems.Add(id.Span(), "%q is not a valid id", written.ID).Hint = `use at most 63 letters, digits, "_" and "-", and begin with a letter`
	case f.find(written.ID) != nil:
		c.problems.Add(id.Span(), "an earlier step already has the id %q", written.ID)
	}
}

func (c *compiler) plugin(f frame, written schema.Step) *program.Plugin {
	uses, _ := given(written.Origin, "uses")
	i := slices.IndexFunc(c.options.Steps, func(d step.Definition) bool { return d.Name == written.Uses })
	if i < 0 {
		c.unknownStep(f, written, uses)
		return nil
	}
	if written.With == nil && unsure(written.Origin, "with") {
		return nil
	}
	output, supplied := c.checkObjects(f.context, c.options.Steps[i], written.With)
	f.context.Supplied = supplied
	plugin := &program.Plugin{Definition: c.options.Steps[i], Input: input.Compile(f.context, input.Use{
		Definition: c.options.Steps[i], With: written.With, At: uses.Span(), Once: f.once,
		ReadFile: func(name string) (string, error) { return c.readText(f.file, name) },
		OwnFinalizer: func(name string, at schema.Span) {
			c.program.Finalizers = append(c.program.Finalizers, name)
			c.needSubjects(at, "a finalizer")
		},
	})}
	c.outputs[plugin] = output
	return plugin
}

func (c *compiler) unknownStep(f frame, written schema.Step, uses *schema.Node) {
	var names []string
	for _, definition := range c.options.Steps {
		names = append(names, definition.Name)
	}
	problem := c.problems.Add(uses.Span(), "unknown step %q", written.Uses)
	switch {
	case strings.Contains(written.Uses, "${{"):
		problem.Hint = "uses takes no expression; give each choice a step with an if"
	case strings.HasSuffix(written.Uses, ".yaml") || strings.HasSuffix(written.Uses, ".yml"):
		problem.Hint = `the path of a file of steps is relative, and begins with "./"`
	default:
		problem.Hint = spelling.Suggest(written.Uses, names)
	}
	// The input's expressions can still be checked, though not for variables that the step would supply.
	if f.context.Lenient = true; written.With != nil {
		f.context.Binding(written.With, "with")
	}
}
