// Package interpreter interprets a workflow's steps. It has no goroutine or clock of its own, reaches the cluster only
// through the door that it is given, and leaves it to the caller to act on the result.
package interpreter

import (
	"context"
	"maps"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A Setting is all that a run has to work with.
type Setting struct {
	Program *program.Program
	// Crons are those whose timers belong to this run's subject.
	Crons   []*program.Cron
	Session plugin.Session
	// Env needs Now and Secrets.
	Env   *expression.Env
	Calls *slowcall.Calls
	// Dial is how steps reach outside services.
	Dial dialer.Dialer
	// TimeStep, if set, is called with the name of each plugin that runs, and its result when that has.
	TimeStep func(plugin string) (done func())
	// Journal is nil only if the program is not Durable and nothing is stored.
	Journal Journal
	// MayBeginOnce, if set, is asked before a once that has no memory begins.
	MayBeginOnce func() error
	// Recompile compiles a stored finally.
	Recompile func(source string, workflow *program.Program) (*program.Program, error)
}

// A Journal holds a subject's progress. The caller saves it when the run has stopped.
type Journal interface {
	Progress() *progress.Progress
	// Touch says that a change must be stored before the next effect, which Checkpoint then does.
	Touch()
	Checkpoint(context.Context) error
	// Size is costly, and StoredSize is not.
	Size() (stored, expanded int)
	StoredSize() int
}

// A Result is how a run ended.
type Result struct {
	// Ending is that of the step that stopped the run, else that of the errors which it continued past.
	Ending
	// ReachedEnd is true if no step stopped the run.
	ReachedEnd bool
	// Proven means that the run named every object that should exist, so the rest may be pruned.
	Proven bool
	// Retry is true if any error on the way may pass.
	Retry bool
	// WakeAt is the earliest time that a step asked to run again at, or zero.
	WakeAt time.Time
	// Passed are the errors that the run continued past, if a later step then stopped it.
	Passed Ending
	// Noticed are failures that are over and done with, to be reported once.
	Noticed []Ending
}

// A Part says what a run is for.
type Part int

const (
	// Reconcile runs the workflow's steps.
	Reconcile Part = iota
	// Paused only lets each once that has begun go on.
	Paused
	// Teardown runs what is owed of ticks and onces, and then the teardown.
	Teardown
	// Gone only runs what is owed.
	Gone
)

type interpreter struct {
	Setting
	ctx     context.Context
	part    Part
	visible results
	// firing is nil in a plain reconcile.
	firing  *firing
	witness *witness
	// now is the clock, and began the time of a reconcile.
	now   func() time.Time
	began time.Time
	// retagged is how many secrets there were when the progress was last searched for them.
	retagged int

	// continued are the failures that the run went on from, and that make it a failure.
	continued []Ending
	unproven  bool
	noticed   []Ending
	wakeAt    time.Time
	// visited are the keys of the onces and clocks that the run has come to.
	visited map[string]bool
	// grown is at least how much the progress has grown since its size was last known.
	grown int
	// reads counts the reads of the cluster.
	reads int
	// reserve is the budget of every finally, which must run even when the steps have used up theirs.
	reserve *expression.Budget
}

// A place is where in a run a step is.
type place struct {
	scope *expression.Scope
	// root is the scope in which a file's steps begin.
	root *expression.Scope
	// path is the keys of the steps and items that lead here, and items those of the items alone.
	path, items string
	// record is nil in a plain reconcile.
	record  *progress.Record
	limit   limit
	cluster plugin.Remote
	// impatient means that an onError around this place catches an error that a firing would otherwise retry.
	impatient bool
	// notYet means that the after of this step, or of one around it, is false. In a firing it never is.
	notYet bool
	// lazy means that the end of this item need not be stored before the next item's effect.
	lazy bool
}

// results are the variables steps and errors. Expressions may hold on to them, so they are replaced, not changed.
type results struct{ steps, errors map[string]any }

var noResults = results{map[string]any{}, map[string]any{}}

func with(m map[string]any, key string, v any) map[string]any {
	copied := make(map[string]any, len(m)+1)
	maps.Copy(copied, m)
	copied[key] = v
	return copied
}

func newInterpreter(ctx context.Context, setting Setting) *interpreter {
	r := &interpreter{Setting: setting, ctx: ctx, visible: noResults, visited: map[string]bool{}}
	r.now, r.began = setting.Env.Now, setting.Calls.RunTime(setting.Env.Now())
	r.Env = &expression.Env{Now: r.shownTime, Secrets: setting.Env.Secrets, Reached: r.reached, Budget: setting.Env.Budget.Fresh()}
	return r
}

// start is the place where a program's steps begin.
func (r *interpreter) start(p *program.Program) place {
	root := p.Scope(r.Env).
		WithFunc("self", r.self).
		WithFunc("steps", func() any { return r.visible.steps }).
		WithFunc("errors", func() any { return r.visible.errors })
	return place{scope: root, root: root}
}

// Steps runs one part of a program.
func Steps(ctx context.Context, setting Setting, part Part) Result {
	r := newInterpreter(ctx, setting)
	r.part = part
	stop := r.abandonOwed()
	if stop.Kind == outcome.Finished {
		steps := map[Part][]*program.Step{Reconcile: r.Program.Steps, Teardown: r.Program.Teardown}[part]
		_, stop = r.list(steps, r.start(r.Program), noResults)
		stop = r.resumeBypassed(stop)
	}
	if part == Reconcile && stop.Kind == outcome.Finished {
		r.forgetClocks()
	}
	return r.result(stop)
}

func (r *interpreter) result(stop Ending) Result {
	passed := combine(r.continued)
	result := Result{
		Ending: stop, ReachedEnd: stop.Kind == outcome.Finished, Retry: stop.Kind == outcome.Retry || passed.Kind == outcome.Retry,
		WakeAt: r.wakeAt, Noticed: r.noticed,
	}
	if result.ReachedEnd {
		result.Ending = passed
		result.Proven = r.part == Reconcile && !r.unproven && (passed.Kind == outcome.Finished || passed.excused)
	} else {
		result.Passed = passed
	}
	return result
}

func (r *interpreter) wake(t time.Time) {
	if r.wakeAt.IsZero() || t.Before(r.wakeAt) {
		r.wakeAt = t
	}
}
