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
	// ErrorRead is the same for errors.<id>.
	ErrorRead bool
	// Decides is true if what the step reads may bear on which objects a reconcile applies, and not only on their content.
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

// Nested returns the steps whose outputs make up this one's, and whether it is a group or a file, which have such.
func (s *Step) Nested() ([]*Step, bool) {
	switch {
	case s.Group != nil:
		return s.Group.Steps, true
	case s.File != nil:
		return s.File.Steps, true
	}
	return nil, false
}

// Unsteady says which parts of a step that applies may leave an object out because of what another step has read.
// While an after is false, such a part proves nothing.
type Unsteady struct {
	If, For bool
	// Names is for the objects of a plugin, and for the cluster that they are in.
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
}

// A Let names values. Each binding comes after those that it uses.
type Let struct{ Bindings []Binding }

// A Binding gives a name to a value, which may be nil.
type Binding struct {
	Name  string
	Value *template.Template
	// Uses are the earlier bindings of the same Let that Value reads.
	Uses []string
}
