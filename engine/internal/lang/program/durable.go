package program

import (
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// A Cron is a cron trigger. It has a timer for each subject, if the workflow has subjects, and for each item.
type Cron struct {
	// Key is its id, or else derives from when it ticks.
	Key string
	// Leaves are the keys of its steps, by which one that has no id is recognised after an edit to that.
	Leaves []string
	For    *template.Loop
	If     *template.Condition
	// Fields are those of `cron` that were given, for schedule.Timer.Set.
	Fields []Binding
	Steps  []*Step
	// RunsWorkflowSteps is true if it has no steps of its own. Steps are then the workflow's, and Program.Steps is nil.
	RunsWorkflowSteps bool
	Reads             *Reads
	// Written is the trigger in its document.
	Written *schema.Trigger
}

// A Once makes a step run like a tick.
type Once struct {
	// Path is the ids that lead to the step. With the items of the loops around it, it names the step's memory.
	Path string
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

// Reads are what some steps use of the scope around them, apart from self, params, workflow and tick.
// That much is stored with them.
type Reads struct {
	Variables map[string]bool
	// Results are ids, in steps or errors. AllResults means that any may be read.
	Results    map[string]bool
	AllResults bool
}
