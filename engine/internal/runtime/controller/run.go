package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/warning"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
)

// A runner is what every run of one workflow needs.
type runner struct {
	// ctx ends when the workflow stops or loses its Lease.
	ctx      context.Context
	program  *program.Program
	objects  *ownership.Workflow
	clock    Clock
	outside  interpreter.Outside
	metrics  *metrics.Workflow
	debts    *debts
	warnings *warning.Ledger
	// retiring is the Assignment's.
	retiring bool
	share    capacity.Share
}

// A visit is one worker's time with one key. Its runs share the secrets that they have seen, and the progress.
type visit struct {
	*runner
	subject  *subject
	env      *expression.Env
	progress subjectProgress
	// seen is the subject as the main task's run has left it. It is nil unless such a run has come to rest.
	seen *sighting
	// goneSelf and servedStatus are as in interpreter.Setting.
	goneSelf, servedStatus map[string]any
}

// A run is one run of one task, and how it has gone so far.
type run struct {
	*visit
	task    *task
	session *ownership.Session
	result  interpreter.Result
	// slowed means that the result is a failure only because the subject is in a write loop.
	slowed bool
	// mayComeBack is as in interpreter.Setting.
	mayComeBack bool
	resource    kube.Resource
	part        interpreter.Part
	leaving     bool
}

// begin starts a run of the subject's main task, and beginLeaving one for a subject that is going or gone.
func (v *visit) begin(self *kube.Object, resource kube.Resource) *run {
	return v.beginTask(v.subject.main, ownership.Run{Subject: self, Resource: resource})
}

func (v *visit) beginLeaving(self *kube.Object, resource kube.Resource) *run {
	return v.beginTask(v.subject.main, ownership.Run{Subject: self, Resource: resource, Leaving: true})
}

func (v *visit) beginTask(t *task, r ownership.Run) *run {
	key, queue, why := v.subject.key, v.subject.wiring.queue, v.subject.heard
	r.Timer, r.AfterEdit, r.Reader, r.Memory = t.timer, t.afterEdit, t.reader, &t.memory
	r.Journal = v.progress.journal
	r.Secrets, r.Guard, r.Asker = v.env.Secrets, &v.subject.guard, hold.Asker{Subject: key, Timer: t.timer, Wake: t.alarm}
	if t.state.Kind != taskstate.Tick {
		// When the brake answers, the queue may have forgotten the subject, so what was heard of it is told again.
		why.Woken, why.Arrived = true, false
		r.Asker.Wake = func() { queue.Add(key, why) }
	}
	if key != workqueue.Housekeeping {
		r.Key = key
	}
	begun := &run{visit: v, task: t, resource: r.Resource, leaving: r.Leaving}
	if r.Journal != nil {
		r.Dispose = begun.dispose
	}
	begun.session = v.objects.Begin(r)
	return begun
}

// setting is what the interpreter needs for this run.
func (r *run) setting() interpreter.Setting {
	setting := interpreter.Setting{
		Program: r.program, Session: r.session.ForSteps(), Env: r.env, Calls: &r.task.calls, Outside: r.outside,
		TimeStep: r.metrics.TimeStep, MayComeBack: r.mayComeBack, Stopping: r.debts.isStopping, GoneSelf: r.goneSelf,
		ServedStatus: r.servedStatus, Things: &r.session.Things, Log: r.session.Log,
	}
	if r.progress.journal != nil {
		setting.Journal = r.progress.journal
		setting.LacksMemory = r.part == interpreter.Teardown && r.progress.lacksMemory(r.session.Subject())
		if r.subject.unstamped {
			setting.MayBeginOnce = func() error { return r.progress.mayBeginOnce(r.session) }
		}
	}
	if r.program.HasSubjects() == (r.subject.key != noSubject) {
		setting.Crons = r.program.Crons
	}
	return setting
}

func (r *run) steps(part interpreter.Part) {
	r.part, r.subject.part = part, part
	r.result = interpreter.Steps(r.ctx, r.setting(), part)
}

func (r *run) finished() bool { return r.result.Kind == outcome.Finished }
func (r *run) pending() bool  { return r.result.Kind == outcome.Pending }

// add folds in what went wrong in the engine's own part of the run. Each error may be nil.
func (r *run) add(errs ...error) *run {
	for _, err := range errs {
		r.result.Ending = r.result.And(interpreter.EndingOf(err))
		r.result.Retry = r.result.Retry || r.result.Kind == outcome.Retry
	}
	return r
}

// then does each thing in order, for as long as the run has neither failed nor has to wait.
func (r *run) then(things ...func(context.Context) error) {
	for _, do := range things {
		if r.finished() {
			r.add(do(r.ctx))
		}
	}
}

// wakeAt asks for another run at a time. The zero time means never.
func (r *run) wakeAt(t time.Time) { r.result.WakeAt = earliest(r.result.WakeAt, t) }

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// save stores the progress once the steps have stopped. A run whose progress is not stored may not prune.
func (r *run) save() {
	if refusal := r.session.Status.Dropped(); refusal != nil {
		r.result.Noticed = append(r.result.Noticed, interpreter.EndingOf(refusal))
	}
	err := r.store()
	r.result.Proven = r.result.Proven && err == nil
	if r.add(err).subject.asker = nil; r.subject.owed.Any() {
		r.subject.asker = &asker{self: r.session.Subject(), resource: r.resource, part: r.part, mayComeBack: r.mayComeBack}
	}
}

// store saves the progress, and lets go of the answers that are now in it.
func (r *run) store() error {
	err := r.session.Status.Save(r.ctx)
	if owed := &r.subject.owed; err == nil && owed.Any() && r.progress.journal != nil {
		owed.Stored(interpreter.Awaited(r.progress.journal.Progress()))
	}
	return err
}

// saveFiring is save for ticks and onces. It also writes their changes to the status, without the ready condition.
func (r *run) saveFiring() {
	r.save()
	r.add(r.session.Status.FinishFiring(r.ctx))
}

// writeStatus writes the run's changes to the subject's status, together with the ready condition.
func (r *run) writeStatus() {
	if r.pending() || r.session.Subject() == nil {
		return
	}
	r.add(r.session.Status.Finish(r.ctx, func(refusal error) map[string]any {
		self := r.session.Subject()
		ready, ending := r.program.ReadyOf(self.APIVersion, self.Key.Kind), r.result.And(interpreter.EndingOf(refusal))
		if ready == nil {
			return nil
		}
		if ending.Kind == outcome.Finished {
			ending = r.subject.timerFailure
		}
		if report := r.reporter().describe(ending); report.kind != outcome.Finished {
			return map[string]any{"type": ready.Type, "status": "False", "reason": report.reason, "message": report.message}
		}
		if ready.Implied && r.session.Status.HasSet(ready.Type) {
			return nil
		}
		return map[string]any{"type": ready.Type, "status": "True", "reason": ready.Reason}
	}))
}

// pollInterval is the pause of a run that has stopped for what no watch can report.
const pollInterval = 30 * time.Second

// conclude ends the run. It reports the result, asks the task's state what follows, and sets the alarms for that.
func (r *run) conclude() {
	defer capacity.Of(r.ctx).Rewind()
	if r.ctx.Err() != nil {
		return
	}
	// A tick that has failed is over.
	rests := r.result.Kind == outcome.Waiting || r.result.Kind == outcome.Terminal && r.task.state.Kind != taskstate.Tick
	if rests && r.session.ReadUnwatched() {
		r.wakeAt(r.clock.Now().Add(pollInterval))
	}
	t, result, session, reporter := r.task, r.result, r.session, r.reporter()
	reporter.noticed(&r.result)
	t.cancelAlarms()
	if !result.WakeAt.IsZero() {
		t.cancels = append(t.cancels, r.clock.At(result.WakeAt, t.alarm))
	}
	ending := taskstate.Ending{Kind: result.Kind, Err: result.Err, Retry: result.Retry, Slowed: r.slowed}
	if result.Kind = t.state.Report(result.Kind, result.Err); result.Kind != outcome.Pending {
		reporter.result(result)
	}
	if result.Kind == outcome.Finished && t.state.Kind != taskstate.Timers {
		session.ReviewWarnings()
	}
	session.End(result.Kind)
	ending.Wrote, ending.WroteSubject = session.Writes() > 0, session.ChangedSubject()
	ending.Feedback, ending.Preview = session.Provisional(), r.program.Preview != nil
	if self := session.Subject(); self != nil {
		ending.Version = self.Version
	}

	var next taskstate.Next
	if t.state, next = t.state.End(ending); next.Backoff > 0 {
		// Up to a tenth is taken off, so that subjects which failed together drift apart.
		pause := wait.Jitter(next.Backoff*9/10, 0.1)
		t.cancels = append(t.cancels, r.clock.Retry(pause, t.alarm))
		result.WakeAt = earliest(result.WakeAt, r.clock.Now().Add(pause))
	}
	if result.Kind != outcome.Pending {
		t.nextTry = result.WakeAt
		t.reader.Commit()
	}
	if result.Kind != outcome.Pending && t == r.subject.main {
		r.seen = r.sighting()
	}
	if next.DropAnswers {
		t.calls.EndRun()
	}
	if next.Again {
		t.alarm()
	}
}

func (r *run) reporter() reporter {
	return reporter{r.ctx, r.session, r.task, r.metrics, r.whyLeaving()}
}
