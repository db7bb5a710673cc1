package program

import (
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// A Step is one entry of a list of steps. Exactly one of Plugin, Group, File and Let is set.
type Step struct {
	// ID may be empty.
	ID string
	// Key is what its progress is stored under: its id, else "#" and a hash of its text.
	Key string
	// Label names the step in messages: its id, else what it uses (or "let", or "group") and its line.
	Label string
	// Ordinal numbers all steps of the workflow from 1, in the order in which they run.
	Ordinal int
	// OutputRead is true if an expression may read the output, by itself or as part of a group's.
	OutputRead bool
	// TeardownReads is the same for a step at or under a reconcile's once, and the expressions of the teardown.
	// OutputRead leaves those out.
	TeardownReads bool
	// LastReader is the Ordinal of the last step that may use the output, outside any finally. It is zero if none does,
	// or if the teardown reads the output for itself.
	LastReader int
	// ErrorRead is true if an expression may read errors.<id>.
	ErrorRead bool
	// Decides is true if what the step reads may bear on which objects a reconcile applies, beyond their content.
	Decides bool
	// DecidingKeys are the keys of its output that do, where its plugin names them.
	DecidingKeys []string
	// Applies is true if it, or a step inside it, may apply objects.
	Applies bool
	// PruneMeant is true if it has prune: true.
	PruneMeant bool
	Unsteady   Unsteady

	If  *template.Condition
	For *template.Loop
	// After is nil if not given. Only a plain reconcile has steps with one.
	After *template.Condition
	// Continue is onError: continue.
	Continue bool
	// Reason is nil if not given. It sees what the step's input sees, and gives a string.
	Reason *template.Template
	// Once and Timeout are nil if not given.
	Once    *Once
	Timeout *template.Template
	// Cluster is nil if the step acts where the steps around it do.
	Cluster *template.Template

	Plugin *Plugin
	Group  *Group
	File   *File
	Let    *Let

	// Written is the step in its document, for tools that show it.
	Written *schema.Step
}

// Needed reports whether a firing must store the step's output.
func (s *Step) Needed() bool { return s.OutputRead || s.TeardownReads || s.Let != nil }

// Nested returns the steps whose outputs make up this one's, and whether it has such: a group does, and a file that
// is a bare list.
func (s *Step) Nested() ([]*Step, bool) {
	switch {
	case s.Group != nil:
		return s.Group.Steps, true
	case s.File != nil && !s.File.Declared:
		return s.File.Steps, true
	}
	return nil, false
}

// Unsteady says which fields of a step that applies depend on the state of what another step has read. While an `after`
// is false, an object that such a field leaves out must not be taken as unwanted.
type Unsteady struct {
	If, For bool
	// Names is for the fields that say which objects a plugin applies, and in which cluster.
	Names bool
}

// A Plugin is a use of a registered step.
type Plugin struct {
	Definition step.Definition
	Input      *input.Input
}

// A Group is nested steps. They see the steps and errors of the steps before them, inside the group and around it.
type Group struct {
	Steps []*Step
	// Finally is nil if not given.
	Finally *Finally
	// Leaves are the keys of its steps, looking through groups that have no id.
	Leaves []string
}

// A File is steps from another file. They see self, params, workflow and With, and only their own steps and errors.
type File struct {
	With  []Binding
	Steps []*Step
	// Declared means that its output is that of the step with OutputsKey, or an empty map if there is none.
	Declared bool
}

// OutputsKey is the ID and Key of the let that computes a file's outputs, after its other steps. No author can write it.
const OutputsKey = "#outputs"

// Outputs returns that step, or nil. The file may be nil.
func (f *File) Outputs() *Step {
	if f == nil || len(f.Steps) == 0 || f.Steps[len(f.Steps)-1].ID != OutputsKey {
		return nil
	}
	return f.Steps[len(f.Steps)-1]
}

// A Let names values. Each binding comes after those that it uses.
type Let struct{ Bindings []Binding }

// A Binding gives a name to a value.
type Binding = template.Binding

// A Once makes a step run like a tick.
type Once struct {
	// Path is the ids that lead to the step. With the items of the loops around it, it names the step's memory.
	Path string
	// InLoop means that there is such a loop, on the step itself or further out.
	InLoop bool
	// Value is nil for once: true.
	Value *template.Template
	Reads *Reads
}

// A Finally is the steps that run when a group ends.
type Finally struct {
	Steps []*Step
	// Source is all that is needed to compile the steps again when the workflow no longer has them.
	Source string
	Reads  *Reads
}

// Reads are the variables and results that some steps use from outside themselves, apart from self, params, workflow
// and tick. A firing stores these, so that it can resume with them.
type Reads struct {
	Variables map[string]bool
	// Results are ids, in steps or errors. AllResults means that any may be read.
	Results    map[string]bool
	AllResults bool
	// Errors means that the variable errors is used.
	Errors bool
	// Outputs has the fields that each use of the variable steps reads.
	Outputs [][]string
}
