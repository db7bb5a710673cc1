package compile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/lazyregexp"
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
	library *library
	objects objectChecker
	results results

	connections connections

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
	endReader := c.results.beginReader(s)
	checkID(c.problems, f, written)
	inner := f.child()
	inner.path = strings.TrimPrefix(path.Join(f.path, s.ID), "/")
	inner.remote = f.remote || has(written.Origin, "cluster")
	inner.looped = f.looped || has(written.Origin, "for")
	compileControl(inner, s, c.params.allKnown())

	what, readable := "group", true
	switch kindOf(c.problems, written) {
	case "let":
		what, s.Let = "let", compileLet(f, inner.context, written, "let", &c.results)
	case "steps":
		s.Group = &program.Group{Steps: c.list(inner, written.Steps)}
		c.results.finallies++
		s.Group.Leaves, s.Group.Finally = leaves(s.Group.Steps), c.finally(inner, written)
		c.results.finallies--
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
	endReader(c.limits.steps)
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
	var files []*schema.Node
	problems := c.problems.Len()
	plugin.Input = input.Compile(f.context, input.Use{
		Definition: plugin.Definition, With: written.With, At: uses.Span(), Once: f.once,
		ReadFile: func(name string) (string, error) {
			text, err := c.limits.read(c.files.readText(f.surroundings, name))
			if err == nil && f.context.Checker != nil {
				files = append(files, c.files.textNode(f.surroundings, name))
			}
			return text, err
		},
		ReadFiles: func(name, ignoreFile string) (map[string]string, error) {
			return c.limits.readAll(c.files.readFolder(f.surroundings, name, ignoreFile))
		},
		OwnFinalizer: func(name string, at schema.Span) {
			c.finalizers = append(c.finalizers, name)
			needSubjects(f.context, c.hasSubjects, at, "a finalizer")
		},
		Connect: func(name string, settings input.Settings) (*input.Connection, error) {
			return c.connect(f, name, settings)
		},
	})
	if c.problems.Len() == problems {
		objects.study(plugin.Input, c.problems)
	}
	c.results.types[plugin] = cmp.Or(followInput(f.context, plugin.Input, written.With, files), c.results.types[plugin])
	return plugin
}

func (c *stepCompiler) unknownStep(f *frame, written *schema.Step, uses *schema.Node) {
	names := lo.Map(c.definitions, func(d step.Definition, _ int) string { return d.Name })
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

// keys counts the uses of each key that progress is stored under, so that repeats are numbered.
type keys map[string]int

func shortHash(plain any) string {
	text, _ := json.Marshal(plain) // Plain values always encode.
	return value.Hash(string(text))[:12]
}

func (k keys) numbered(key string) string {
	if k[key]++; k[key] > 1 {
		return fmt.Sprintf("%s.%d", key, k[key])
	}
	return key
}

// leaves returns the keys by which a group with no id is recognised after an edit.
func leaves(steps []*program.Step) (all []string) {
	for _, s := range steps {
		if s.ID == "" && s.Group != nil {
			all = slices.Concat(all, s.Group.Leaves)
		} else {
			all = append(all, s.Key)
		}
	}
	return all
}

// kindOf returns which of uses, steps and let the step is, or "" if a problem leaves that open.
func kindOf(problems *schema.Problems, written *schema.Step) string {
	kinds := []string{"uses", "steps", "let"}
	kinds = slices.DeleteFunc(kinds, func(name string) bool { return !has(written.Origin, name) })
	switch {
	case len(kinds) > 1:
		problems.Add(keySpan(written.Origin, kinds[1]), "a step has only one of uses, steps and let, and this has %s",
			strings.Join(kinds, " and ")).Hint = `begin another step with "- "`
		return ""
	case len(kinds) == 0:
		if !written.Incomplete {
			problems.Add(written.Node.Span(), "a step needs one of uses, steps and let")
		}
		return ""
	case kinds[0] != "steps" && has(written.Origin, "finally"):
		problems.Add(keySpan(written.Origin, "finally"), "finally goes with steps, not with %s", kinds[0]).Hint =
			"put the step in a group"
	case kinds[0] != "uses" && has(written.Origin, "with"):
		problems.Add(keySpan(written.Origin, "with"), "with goes with uses, not with %s", kinds[0])
	}
	if _, sound := given(written.Origin, kinds[0]); !sound {
		return ""
	}
	return kinds[0]
}

var validID = lazyregexp.New(`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`)

const validIDHint = `use at most 63 letters, digits, "_" and "-", and begin with a letter`

func checkID(problems *schema.Problems, f *frame, written *schema.Step) {
	id, ok := given(written.Origin, "id")
	switch {
	case !ok:
	case !validID.MatchString(written.ID):
		problems.Add(id.Span(), "%q is not a valid id", written.ID).Hint = validIDHint
	case f.find(written.ID) != nil:
		problems.Add(id.Span(), "an earlier step already has the id %q", written.ID)
	}
}

// applies reports whether a step that has been compiled, or one inside it, may apply objects.
func applies(s *program.Step) bool {
	if s.Plugin != nil && s.Plugin.Input != nil {
		return s.Plugin.Input.Applying().May
	}
	var steps []*program.Step
	switch {
	case s.File != nil:
		steps = s.File.Steps
	case s.Group == nil:
		return s.Let == nil
	case s.Group.Finally != nil:
		steps = slices.Concat(s.Group.Steps, s.Group.Finally.Steps)
	default:
		steps = s.Group.Steps
	}
	return slices.ContainsFunc(steps, func(inner *program.Step) bool { return inner.Applies })
}

// refuseApplyFields reports the fields that mean nothing on a step that applies no object.
func refuseApplyFields(problems *schema.Problems, s *program.Step) {
	written := s.Written
	why := written.Uses + " applies none"
	if s.Let != nil {
		why = "a let applies none"
	} else if s.Group != nil {
		why = "no step of this group does"
	}
	for field, hint := range map[string]string{"after": "to skip the step, write if", "prune": "leave it out"} {
		if _, ok := given(written.Origin, field); ok {
			problems.Add(keySpan(written.Origin, field),
				"%s is for a step that applies objects, and %s", field, why).Hint = hint
		}
	}
}
