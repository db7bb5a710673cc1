package interpreter

import (
	"errors"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

var (
	// errHeldBack ends a run at a step that is left to whoever has the firing next.
	errHeldBack error = &outcome.Error{Kind: outcome.Pending, Err: errors.New("the step is held back")}
	// errLeaving ends the last reconcile of a subject at a step that would do something new.
	errLeaving = outcome.Waitf("Leaving", "nothing new begins for a subject that is leaving")
	// errAnswerLost is for a request that is known only from the stored progress.
	errAnswerLost = errors.New("no answer to its request has come")
)

// A restraint holds firings back while the workflow is stopping, or their subject is leaving. They then take the
// answers to the requests that they have sent, so that none is lost or sent twice, and begin nothing new.
type restraint struct {
	tally    *tally
	stopping func() bool
	// answersOnly means that a firing goes only to those of its steps that await an answer.
	answersOnly bool
	// leaving means that the firing will not go on after this. A finally still does all that it says.
	leaving bool
	// asksAgain means that a later step may need an answer that was lost, so its request gets one more try.
	asksAgain bool
	// tearsDown means that a teardown follows, so the steps that lead to the reading of an answer may still run.
	tearsDown bool
	noting    noting
}

func (r *restraint) isStopping() bool { return r.stopping != nil && r.stopping() }

// holdsBack reports whether a step or item must not be run now. The record is nil outside a firing.
func (r *restraint) holdsBack(s *program.Step, record *progress.Record) bool {
	if record == nil || record.Ended {
		return false
	}
	notes := r.tearsDown && s.Ordinal <= r.noting.lastReader()
	return (r.answersOnly && !notes || r.isStopping()) && !record.Awaits(true)
}

// forbids reports whether a step must not begin a once, send a firing's request or delete, as its subject is leaving.
func (r *restraint) forbids(s *program.Step) bool {
	return r.leaving && (r.answersOnly || s.Ordinal >= r.noting.lastReader())
}

// allowCall is asked before a firing's step sends a request that changes something.
func (r *restraint) allowCall(a *attempt) error {
	switch record := a.at.record; {
	case r.isStopping():
		return errHeldBack
	case !r.forbids(a.step) || a.firing.inFinally || record.Asked && r.asksAgain:
		return nil
	case record.Asked:
		r.giveUp(a, errAnswerLost)
	}
	return errLeaving
}

// unanswered is told of a request that changes something, and that ended without an answer.
func (r *restraint) unanswered(a *attempt, cause error) {
	if r.leaving && !a.firing.inFinally && a.at.record.Asked {
		r.giveUp(a, cause)
	}
}

func (r *restraint) giveUp(a *attempt, cause error) {
	a.at.record.Asked = false
	r.tally.notice(abandonedRequest(a.at, a.step.Label, cause))
}

func abandonedRequest(at place, label string, cause error) Ending {
	const message = "%w; the service may have acted on it, and the step is given up (its Idempotency-Key is %s)"
	return Ending{Kind: outcome.Terminal, Err: fmt.Errorf(message, cause, keyAt(at)), Step: label, Reason: "RequestAbandoned"}
}

// answerFirst lets a firing that is about to be wound up take the answers that it awaits, as its finally or the
// teardown may need them. Before a teardown, a tick also goes on to those of its steps that read an earlier answer.
// It reports whether the run must be repeated for that.
func (r *restraint) answerFirst(f *progress.Firing, teardownReads bool, resume func() Ending) (e Ending, waits bool) {
	notes := func() bool { return r.tearsDown && len(f.Answered) > 0 }
	if !f.Record.Awaits(false) && !notes() {
		return Ending{}, false
	}
	outer := *r
	defer func() { *r = outer }()
	r.answersOnly, r.leaving, r.asksAgain = true, true, f.Record.OwesFinally() || r.tearsDown && teardownReads
	r.noting = noting{}
	if e = resume(); e.ended() {
		r.tally.notice(e)
	}
	if r.tearsDown && !f.Record.Awaits(false) {
		r.tally.notice(r.noting.shortfall(e))
	}
	interrupted := notes() && (r.isStopping() || !errors.Is(e.Err, errHeldBack))
	if waits = errors.Is(e.Err, outcome.ErrCalling) || e.Kind == outcome.Pending && (f.Record.Awaits(false) || interrupted); !waits {
		f.Answered = nil
	}
	return e, waits
}
