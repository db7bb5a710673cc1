package compile

import (
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// A frame is a list of steps that is being compiled.
type frame struct {
	surroundings
	// parent is the list around a group. The top list of a workflow, its teardown or a file has none.
	parent *frame
	// context grows with each let.
	context template.Context
	// main is the workflow's steps, in the top frame of its teardown.
	main []*program.Step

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
	// remote is true if the steps may act on another cluster.
	teardown, remote bool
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
	return context
}

// observe returns a context that notes, in the Reads, each use of the variables that are in scope now.
func observe(context template.Context) (template.Context, *program.Reads) {
	reads := &program.Reads{Variables: map[string]bool{}, Results: map[string]bool{}}
	return context.Observed(func(variable template.Variable, use template.Use) {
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
