package compile

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

type stepCompiler struct {
	problems    *schema.Problems
	definitions []step.Definition
	// base is the context that a file of steps begins with.
	base        template.Context
	hasSubjects bool

	params  *params
	limits  *limits
	files   *files
	objects objectChecker
	results results

	// finalizers gathers those that the steps name.
	finalizers []string
}

// top compiles a list that sees no other steps.
func (c *stepCompiler) top(f *frame, written []schema.Step, variables ...template.Variable) []*program.Step {
	// A file of steps gets no warning, since it may serve other workflows too.
	if f.context.Checker != nil && !c.hasSubjects && len(f.using) == 0 {
		f.context = warnOfSelf(f.context)
	}
	f.context = f.context.Declare(c.results.variables()...).Declare(variables...)
	return c.list(f, written)
}

func (c *stepCompiler) list(f *frame, written []schema.Step) []*program.Step {
	outer := c.results.frame
	c.results.frame = f
	defer func() { c.results.frame = outer }()
	taken := keys{}
	for f.rest = written; len(f.rest) > 0 && !c.limits.exhausted(); f.rest = f.rest[1:] {
		next := &f.rest[0]
		hasID := has(next.Origin, "id")
		f.lostID = f.lostID || next.Node == nil || !hasID && next.Incomplete || hasID && next.ID == ""
		if next.Node != nil && next.Node.Kind == schema.Map {
			s := c.step(f, next)
			s.Key, f.done = s.ID, append(f.done, s)
			if s.ID == "" {
				s.Key = taken.numbered("#" + shortHash(next.Node.Plain()))
			}
		}
	}
	return f.done
}

func (c *stepCompiler) step(f *frame, written *schema.Step) *program.Step {
	s := &program.Step{
		ID: written.ID, Ordinal: c.limits.nextOrdinal(written.Node.Span()),
		Continue: written.OnError == "continue", Written: written,
	}
	checkID(c.problems, f, written)
	inner := f.child()
	inner.path = strings.TrimPrefix(path.Join(f.path, s.ID), "/")
	inner.remote = f.remote || has(written.Origin, "cluster")
	compileControl(inner, s, c.params.allKnown())

	what, readable := "group", true
	switch kindOf(c.problems, written) {
	case "let":
		what, s.Let = "let", compileLet(f, inner.context, written, &c.results)
	case "steps":
		s.Group = &program.Group{Steps: c.list(inner, written.Steps)}
		s.Group.Leaves, s.Group.Finally = leaves(s.Group.Steps), c.finally(inner, written)
		readable = !inner.lostID
	case "uses":
		what = written.Uses
		if strings.HasPrefix(written.Uses, "./") || strings.HasPrefix(written.Uses, "../") {
			s.File, readable = c.file(inner, written)
		} else {
			s.Plugin = c.plugin(inner, written)
		}
	default:
		readable = false
		f.context.Lenient = f.context.Lenient || has(written.Origin, "let")
	}
	c.results.unreadable[s] = !readable || unsure(written.Origin, "onError", "steps", "uses")
	if s.Applies = c.results.unreadable[s] || applies(s); !s.Applies {
		refuseApplyFields(c.problems, s)
	}
	s.Label = cmp.Or(s.ID, label(f, what, written.Node.Span().Start()))
	return s
}

// label names a step that has no id by its line or, in a resource, by its path.
func label(f *frame, what string, start schema.Position) string {
	switch {
	case start.Line == 0:
		return fmt.Sprintf("%s (%s)", what, start.File)
	case len(f.using) > 0:
		return fmt.Sprintf("%s (%s line %d)", what, path.Base(f.file.ID()), start.Line)
	}
	return fmt.Sprintf("%s (line %d)", what, start.Line)
}

func (c *stepCompiler) plugin(f *frame, written *schema.Step) *program.Plugin {
	uses, _ := given(written.Origin, "uses")
	i := slices.IndexFunc(c.definitions, func(d step.Definition) bool { return d.Name == written.Uses })
	if i < 0 {
		c.unknownStep(f, written, uses)
		return nil
	}
	if written.With == nil && unsure(written.Origin, "with") {
		return nil
	}
	plugin, objects := &program.Plugin{Definition: c.definitions[i]}, c.objects
	objects.remote = f.remote
	c.results.types[plugin], f.context.Supplied = objects.check(f.context, plugin.Definition, written.With)
	plugin.Input = input.Compile(f.context, input.Use{
		Definition: plugin.Definition, With: written.With, At: uses.Span(), Once: f.once,
		ReadFile: func(name string) (string, error) { return c.files.readText(f.surroundings, name) },
		OwnFinalizer: func(name string, at schema.Span) {
			c.finalizers = append(c.finalizers, name)
			needSubjects(f.context, c.hasSubjects, at, "a finalizer")
		},
	})
	return plugin
}

func (c *stepCompiler) unknownStep(f *frame, written *schema.Step, uses *schema.Node) {
	var names []string
	for _, definition := range c.definitions {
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

// file compiles a step that uses a file of steps. It reports false if a problem hides some of those.
func (c *stepCompiler) file(f *frame, written *schema.Step) (_ *program.File, readable bool) {
	compiled := &program.File{}
	var entries map[string]*schema.Node
	complete := !unsure(written.Origin, "with")
	if written.With != nil {
		entries, complete = namedValues(c.problems, written.With, "with", 0)
	}
	var variables []template.Variable
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		n := entries[name]
		variables = append(variables, template.Typed(name, bindingType(f.context, n), n))
		compiled.With = append(compiled.With, program.Binding{Name: name, Value: f.context.Binding(n, "with."+name)})
	}
	uses, _ := given(written.Origin, "uses")
	parsed, err := c.files.readSteps(f.surroundings, written.Uses)
	if err != nil {
		c.problems.Add(uses.Span(), "%v", err)
	}
	if err != nil || !c.limits.grow(parsed.values, uses.Span()) {
		return compiled, false
	}
	inner := &frame{surroundings: f.surroundings, context: f.firing(c.base)}
	inner.file, inner.using = parsed.file, append(slices.Clone(f.using), parsed.file.ID())
	inner.context.Guarded, inner.context.Lenient, inner.context.Shared = f.context.Guarded, !complete, true
	inner.context.UnknownHint = `a file sees self, params, workflow and what is passed in "with"`
	compiled.Steps = c.top(inner, parsed.steps, variables...)
	return compiled, parsed.sound && !inner.lostID
}
