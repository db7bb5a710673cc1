// Package interpreter runs a workflow's steps. It has no goroutine or clock of its own, reaches the cluster only
// through the plugin.Session that it is given, and leaves it to the caller to act on the result.
//
// A reconcile walks the steps from the top each time. A firing does too, but keeps a record for each step and item, so
// a step that has ended gives its stored result and is not run again. Resuming after a wait and after a crash are
// therefore the same code. A run is made of parts with one job each:
//
//   - The walker takes lists, loops and single steps in order, and has the caller run each plugin.
//   - The onces, finallies, timeouts and timers each see to that feature of the language.
//   - The restraint holds firings back while the workflow stops or the subject leaves, and its noting lets answers be read first.
//   - The variables are what expressions see, the recorder stores progress, and the meter charges the budget.
//   - The reserve keeps outputs that nothing reads yet, and the recall shows those of the onces to the teardown.
//   - The tally gathers what goes into the Result.
package interpreter

import (
	"context"
	"errors"
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/outside"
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
	Env     *expression.Env
	Calls   *slowcall.Calls
	Outside Outside
	// Things is needed only if the subject owns things outside the cluster, or a step may.
	Things outside.Ledger
	// Log, if set, is told of each outside call that changes something.
	Log func(level slog.Level, message string, details ...string)
	// TimeStep, if set, is called with the name of each plugin before it runs. Its result is called afterwards.
	TimeStep func(plugin string) (done func())
	// Journal is nil only if the program is not Durable and nothing is stored.
	Journal Journal
	// MayBeginOnce, if set, is asked before a once that has no memory begins.
	MayBeginOnce func() error
	// LacksMemory means that the subject has had onces, and the Journal does not hold them.
	LacksMemory bool
	// MayComeBack means that the subject is leaving, but could match again before its teardown has finished.
	MayComeBack bool
	// GoneSelf, if set, is the subject of a teardown that goes on without it. Writes to it are passed over.
	GoneSelf plugin.Object
	// ServedStatus is the schema that the server has for the subject's status, if that may lack an edit of the api.
	ServedStatus map[string]any
	// Stopping, if set, reports whether the workflow is being stopped. No step of a firing begins then.
	Stopping func() bool
}

// A Journal holds a subject's progress. The caller saves it when the run has stopped.
type Journal interface {
	Progress() *progress.Progress
	// Touch says that a change must be stored before the next effect, which Checkpoint then does.
	Touch()
	Checkpoint(context.Context) error
	// Size encodes the progress to measure it. StoredSize is its size at the last save, and costs nothing.
	Size() (stored, expanded int)
	StoredSize() int
}

// A Part says what a run is for.
type Part int

const (
	// Reconcile runs the workflow's steps.
	Reconcile Part = iota
	// Paused only lets each once that has begun go on.
	Paused
	// Teardown runs the finally of each firing that has begun, and then the teardown.
	Teardown
	// Gone runs only the finally of each firing that has begun.
	Gone
	// Last is a Reconcile of a subject that began to leave while a request awaited its answer. It lets the steps note that
	// answer for the teardown, and then ends at the first that would begin something new. LastPaused is the same for Paused.
	Last
	LastPaused
)

// Leaves reports whether the part is for a subject that is leaving or gone.
func (p Part) Leaves() bool { return p != Reconcile && p != Paused }

// IsLast reports whether the part is a last reconcile.
func (p Part) IsLast() bool { return p == Last || p == LastPaused }

func newWalker(ctx context.Context, s Setting, part Part) *walker {
	w, now := &walker{ctx: ctx}, s.Env.Now
	tally, vars, records, firing := &w.tally, &w.vars, &w.recorder, &w.firing
	env := &expression.Env{Now: vars.shownTime, Secrets: s.Env.Secrets, Reached: vars.reached, Budget: s.Env.Budget.Fresh()}
	w.recorder = recorder{
		Journal: s.Journal, session: s.Session, env: env, firing: firing, reserve: reserve{journal: s.Journal, secrets: env.Secrets},
	}
	w.vars = variables{
		program: s.Program, env: env, session: s.Session, recorder: records, tally: tally, firing: firing,
		now: now, began: s.Calls.RunTime(now()), visible: noResults, gone: s.GoneSelf,
	}
	if part == Teardown {
		w.vars.recall = recall{onces: s.Program.Recalled, recorder: records, preview: s.Program.Preview, missing: s.LacksMemory}
	}
	w.meter = meter{env: env, tally: tally}
	w.timeouts = timeouts{journal: s.Journal, calls: s.Calls, now: now, tally: tally, firing: firing, part: part}
	w.restraint = restraint{
		tally: tally, stopping: s.Stopping, leaving: part.IsLast(), asksAgain: part.IsLast(),
		tearsDown: part == Teardown, noting: notingOf(s),
	}
	w.caller = caller{s.Session, s.Calls, s.Outside, s.Things, s.Log, s.TimeStep, vars, records, &w.timeouts, &w.meter, tally, &w.restraint}
	w.finallies = finallies{w.list, vars, records, &w.meter, tally}
	w.onces = onces{
		perform: w.perform, part: part, mayBegin: s.MayBeginOnce, mayComeBack: s.MayComeBack,
		vars: vars, recorder: records, tally: tally, restraint: &w.restraint,
	}
	return w
}

// Steps runs one part of a program.
func Steps(ctx context.Context, setting Setting, part Part) Result {
	w, p := newWalker(ctx, setting, part), setting.Program
	stop := w.windUp(setting, part)
	if stop.Kind == outcome.Finished {
		steps := map[Part][]*program.Step{Reconcile: p.Steps, Last: p.Steps, Teardown: p.Teardown}[part]
		status := statusOf(setting, part)
		w.keepsStatus = len(status) > 0
		if _, stop = w.list(steps, w.vars.start(p), noResults); stop.Kind != outcome.Pending {
			w.setStatus(status, setting.ServedStatus)
		}
		stop = w.onces.resumeUnvisited(stop)
	}
	if part == Reconcile && stop.Kind == outcome.Finished {
		w.timeouts.forgetUnvisited()
		w.onces.forgetUnvisitedRequests()
	}
	// A last reconcile is refused nothing before an answer's last reader, so such a refusal loses no note.
	if part == Last && stop.Kind != outcome.Pending && !errors.Is(stop.Err, errLeaving) {
		w.tally.notice(w.restraint.noting.shortfall(stop))
	}
	result := w.tally.result(stop, part)
	result.Unread = w.restraint.noting.incomplete() && (!result.ReachedEnd || part == LastPaused)
	return result
}

// windUp ends the firings that cannot go on in this part.
func (w *walker) windUp(setting Setting, part Part) Ending {
	endings := w.onces.abandonStranded(&w.finallies)
	if setting.Journal != nil && (part == Teardown || part == Gone) {
		endings = append(endings, w.windUpTicks(setting.Crons)...)
	}
	return combine(endings)
}

// Answers is for a workflow that is Stopping. It gives each step of a firing the answer that it awaits, if that has
// come, and runs no other step. The part is that of the subject's last run.
func Answers(ctx context.Context, setting Setting, part Part) Result {
	w, all := newWalker(ctx, setting, part), setting.Journal.Progress()
	w.restraint.answersOnly = true
	if w.windUp(setting, part); part != Teardown && part != Gone {
		for _, key := range all.Ticking() {
			if e := w.tick(all.Timers[key], setting.Crons); e.ended() {
				w.tally.notice(e)
			}
		}
	}
	w.onces.resumeUnvisited(Ending{})
	return w.tally.result(EndingOf(errHeldBack), part)
}
