// Package program is a workflow after compiling: checked, with its params filled in and every expression compiled.
// It is data only, and never changes once made.
package program

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// A Program is one workflow, ready to run.
type Program struct {
	Namespace, Name string
	// Digest changes whenever the workflow's documents, files or params do, but not with comments or layout.
	Digest string
	// Layout changes whenever a part of it moves to another line, column or file, which messages name.
	Layout string
	// Spec is that of a Workflow resource, as JSON. It is empty for a file.
	Spec   []byte
	Params map[string]any
	// ServiceAccount is the name of the one in its namespace that it acts as, if it names one.
	ServiceAccount string
	// CRDs are the CustomResourceDefinitions that came in the workflow's file, and that of its API.
	CRDs []map[string]any
	// API is nil unless it has a kind of its own.
	API     *API
	Watches []Watch
	// WatchFunctions is the stored form of the functions that the watches call. It is empty if they call none.
	WatchFunctions string
	Connections    input.Connections
	// Crons also hold the steps of the Webhooks.
	Crons           []*Cron
	Webhooks        []*Webhook
	Steps, Teardown []*Step
	// Onces and TeardownOnces are the steps with once, by their Path.
	Onces, TeardownOnces map[string]*Step
	// Recalled are those of Onces whose outputs the teardown reads, in the order of their paths.
	Recalled []*Step
	// Lasting holds the answers to outside calls that all its runs share.
	Lasting *Slot
	// Preview is nil unless the program is run only to see what it would do.
	Preview Preview
	// Durable is true if it has a cron, a once, a timeout or a step in another cluster, and so may store progress.
	Durable bool
	// Elsewhere means that a step acts on another cluster.
	Elsewhere bool
	// OwnsThings means that a step owns things outside the cluster.
	OwnsThings bool
	Feedback   Feedback
	// Definitions are the plugins that it was compiled with.
	Definitions []step.Definition
	// Finalizers are those that its steps name, sorted.
	Finalizers []string
	// Ready is nil unless the engine keeps a condition on each subject.
	Ready   *ReadyCondition
	Suspend bool
	Brake   brake.Bounds
	// Approvals are the codes in a file's approval annotation. Digest leaves them out, so approving is not an edit.
	Approvals []string
	// Warnings are what is allowed but likely a mistake, sorted by position.
	Warnings []*schema.Diagnostic
	// Decisions checks the fields that its conditions, loops and object names read against some schemas. Each call
	// compiles the workflow again.
	Decisions func(*kinds.Catalog) *typecheck.Decisions
	// Context gives that of a further value, which sees self, params, workflow and the functions. It too compiles again.
	Context func() template.Context
}

// A Feedback says whether a workflow chooses its objects by something that it wrote to the subject earlier. If so, a
// change to the subject may be the workflow's doing and not the user's.
type Feedback struct {
	Present bool
	// FromTicks is true if a tick does that write, and FromTicksReads if what it writes depends on its steps' results.
	FromTicks, FromTicksReads bool
}

// FullName is NAMESPACE/NAME.
func (p *Program) FullName() string { return p.Namespace + "/" + p.Name }

// HasSubjects reports whether a watch gives the workflow subjects.
func (p *Program) HasSubjects() bool {
	return slices.ContainsFunc(p.Watches, func(w Watch) bool { return !w.Coalesce })
}

// Coalesces reports whether a watch gives the workflow reconciles that have no subject.
func (p *Program) Coalesces() bool {
	return slices.ContainsFunc(p.Watches, func(w Watch) bool { return w.Coalesce })
}

// Home returns the namespaces that the workflow is confined to: those of its watches, and its own. What it applies
// there is watched there alone. Home is nil if a watch covers all namespaces.
func (p *Program) Home() []string {
	home := []string{p.Namespace}
	for _, watch := range p.Watches {
		if watch.Namespace == "" {
			return nil
		}
		home = append(home, watch.Namespace)
	}
	return home
}

// Scope holds the variables that every expression of the workflow sees: params and workflow.
func (p *Program) Scope(env *expression.Env) *expression.Scope {
	return expression.NewScope(env).
		With("params", p.Params).
		With("workflow", map[string]any{"name": p.Name, "namespace": p.Namespace})
}

// ReadyCondition is the condition's type, and its reason when True.
type ReadyCondition struct {
	Type, Reason string
	// Implied means that it comes with the API, and is only for subjects of that kind. A run that finishes may set it itself.
	Implied bool
}

// ReadyOf returns the condition that the engine keeps on subjects of a kind, or nil.
func (p *Program) ReadyOf(apiVersion, kind string) *ReadyCondition {
	if p.Ready != nil && p.Ready.Implied && !p.API.Is(apiVersion, kind) {
		return nil
	}
	return p.Ready
}

type Watch struct {
	APIVersion, Kind string
	// Namespace is empty for all of them.
	Namespace string
	// Selector is never nil.
	Selector labels.Selector
	// Where is nil if not given. It sees self, params and workflow.
	Where *template.Condition
	// Resync and Debounce are zero if not given.
	Resync, Debounce time.Duration
	Coalesce         bool
	// Events are those that count, with Coalesce. All three are listed unless the workflow narrows them.
	Events []Event
	// Written is the watch in its document. It is nil for a watch that was read back from the state Secret.
	Written *schema.Watch
}

// A Cron is a cron trigger. It has a timer for each subject, if the workflow has subjects, and for each item.
type Cron struct {
	// Key is its id, or else a hash of the fields that say when it ticks.
	Key string
	// Leaves are the keys of its steps. A webhook, or a cron with no id, is recognised by them after an edit has changed its Key.
	Leaves []string
	For    *template.Loop
	If     *template.Condition
	// Fields are those of `cron` that were given, for schedule.Timer.Set.
	Fields []Binding
	Steps  []*Step
	// RunsWorkflowSteps is true if it has no steps of its own. Steps are then the workflow's, and Program.Steps is nil.
	RunsWorkflowSteps bool
	// OnDelivery means that it holds the steps of a Webhook, and has no schedule.
	OnDelivery bool
	Reads      *Reads
	// Written is the trigger in its document.
	Written *schema.Trigger
}

// An Event is something that happens to an object that a coalesced watch matches.
type Event string

// An object that starts or stops matching counts as created or deleted.
const (
	Create Event = "create"
	Update Event = "update"
	Delete Event = "delete"
)

// A Preview stands between a run and its steps, to find out what the workflow would do.
type Preview interface {
	// Step is called in place of each plugin. It either calls run, with this host or a wrapper of it, or gives an
	// output of its own.
	Step(s *Step, host plugin.Host, cluster plugin.Remote, secrets *secret.Set, run func(plugin.Host) (any, error)) (any, error)
	// Recall gives a teardown the output of a once of which there is no memory. It may be nil.
	Recall(once *Step) any
	// Ticks reports whether the timers of a cron have their first tick now. No other tick begins.
	Ticks(*Cron) bool
	// Offline reports whether outside services may not even be read.
	Offline() bool
	// Foretell is called in place of each write to a thing outside the cluster.
	Foretell(plugin.Forecast, *secret.Set)
}
