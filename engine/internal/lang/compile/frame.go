package compile

import (
	"slices"
	"sync"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// A frame is a list of steps that is being compiled.
type frame struct {
	surroundings
	// parent is the list around a group. The top list of a workflow, its teardown or a file has none.
	parent *frame
	// context grows with each let.
	context template.Context

	// done are the steps that have been compiled, and rest begins with the step at hand.
	done []*program.Step
	rest []schema.Step
	// lostID is true if a problem hid the id of a step that is done.
	lostID bool
}

// surroundings are what a list of steps hands down to the groups and files in it.
type surroundings struct {
	file source.File
	// using holds the files that led here, outermost first.
	using []string
	// path is the ids of the steps that lead here.
	path string
	// once is true in a tick or under once, and tick only in a tick.
	once, tick bool
	// request is true in the tick of a webhook.
	request bool
	// remote is true if the steps may act on another cluster.
	teardown, remote bool
	// looped is true under a for.
	looped bool
	// memory is nil outside a teardown.
	memory *memory
	// onces gathers the steps with once, by their path.
	onces map[string]*program.Step
	// storing holds each finally that the steps are in.
	storing []*storedFinally
}

// child is the frame of steps that are nested at this point.
func (f *frame) child() *frame {
	return &frame{surroundings: f.surroundings, parent: f, context: f.context}
}

// visible returns the steps that have run, in this list and in those around it.
func (f *frame) visible() (steps []*program.Step) {
	for ; f != nil; f = f.parent {
		steps = append(steps, f.done...)
	}
	return steps
}

// find returns the visible step that has an id, or nil.
func (f *frame) find(id string) (found *program.Step) {
	for ; f != nil && found == nil; f = f.parent {
		found = withID(f.done, id)
	}
	return found
}

// firing adds to a context what only the steps of a tick or a once may use.
func (s surroundings) firing(context template.Context) template.Context {
	if s.once {
		context.Refused = nil
	}
	if s.tick {
		context = withTick(context, checkFields(context, "tick", "id", "number", "time"))
	}
	if s.request {
		context = withRequest(context)
	}
	return context
}

// observe returns a context that notes, in the Reads, each use of the variables that are in scope now.
func observe(context template.Context) (template.Context, *program.Reads) {
	reads := &program.Reads{Variables: map[string]bool{}, Results: map[string]bool{}}
	return context.Observed(func(variable template.Variable, use template.Use) {
		if variable.BuiltIn && variable.Name == "steps" {
			reads.Outputs = append(reads.Outputs, use.Path)
		}
		reads.Errors = reads.Errors || variable.BuiltIn && variable.Name == "errors"
		switch {
		case !variable.BuiltIn:
			reads.Variables[variable.Name] = true
		case variable.Name != "steps" && variable.Name != "errors":
		case len(use.Path) == 0:
			reads.AllResults = true
		default:
			reads.Results[use.Path[0]] = true
		}
	}), reads
}

// baseContext holds the variables that a step sees, other than steps and errors.
func baseContext(p *program.Program, env *expression.Env, params *params, objects objectChecker) template.Context {
	c := template.Context{
		Problems: params.problems,
		Checker:  objects.checker,
		Fixed:    p.Scope(env),
		Absent: map[string]string{
			"tick":     "tick exists only in the steps of a cron or a webhook, and in a cron's every",
			"previous": "previous exists only under once",
		},
		Refused: map[string]string{"randomString": "randomString is allowed only in a tick or under once"},
	}
	self := func() *typecheck.Type { return objects.self }
	fields := []string{"name", "namespace"}
	checkWorkflow := checkFields(c, "workflow", fields...)
	workflow := sync.OnceValue(func() *typecheck.Type { return withKeys("workflow", fields) })
	return c.Declare(
		template.Variable{Name: "self", BuiltIn: true, Subject: true, Type: self},
		template.Variable{
			Name: "params", BuiltIn: true, Fixed: true,
			Check: params.checkUse, Unset: params.readsUnset, Type: params.typeOfAll,
		},
		template.Variable{Name: "workflow", BuiltIn: true, Fixed: true, Check: checkWorkflow, Type: workflow},
	)
}

// checkFields refuses a field that a built-in variable lacks.
func checkFields(c template.Context, variable string, fields ...string) func(template.Use) bool {
	return func(use template.Use) bool {
		if len(use.Path) == 0 || slices.Contains(fields, use.Path[0]) {
			return true
		}
		c.Problems.Add(use.Span(1), "%s has no field %q", variable, use.Path[0]).Hint =
			spelling.Suggest(use.Path[0], fields)
		return false
	}
}

// withTick declares tick, unless an author's variable hides it.
func withTick(context template.Context, check func(template.Use) bool) template.Context {
	if _, hidden := context.Lookup("tick"); hidden {
		return context
	}
	return context.Declare(template.Variable{Name: "tick", BuiltIn: true, Subject: true, Check: check})
}

// warnOfSelf gives a context in which each read of a field of self gets a warning, for a workflow with no subjects.
func warnOfSelf(c template.Context) template.Context {
	return c.Observed(func(variable template.Variable, use template.Use) {
		if variable.BuiltIn && variable.Name == "self" && len(use.Path) > 0 {
			c.Checker.Warn(use.Span(0), "self is always nil here").Hint = "only a watch without coalesce has a subject"
		}
	})
}
