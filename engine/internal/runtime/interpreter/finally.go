package interpreter

import (
	"path"
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// finallyTimeout is the deadline that each finally has of its own.
const finallyTimeout = time.Hour

// finallies makes sure that in a firing the finally of each group that has begun is run. It stores the finally's text
// and variables before the group does anything, so that it runs even if an edit removes it or the subject goes.
type finallies struct {
	list     func([]*program.Step, place, results) (map[string]any, Ending)
	vars     *variables
	recorder *recorder
	meter    *meter
	tally    *tally
}

// group runs a list of steps and then, in a firing, its finally, which may be nil.
func (f *finallies) group(steps []*program.Step, finally *program.Finally, at place, visible results) (map[string]any, Ending) {
	record := at.record
	if record == nil {
		return f.list(steps, at, visible)
	}
	if finally != nil && record.Finally != nil && record.Finally.Source != finally.Source && f.lacksOutputs(finally, steps, at, visible) {
		// The edited steps would fail, and leave undone what the stored ones can still do.
		finally = nil
	}
	e := restore(record.Failure)
	if record.Finally == nil || record.Finally.Record.Began.IsZero() {
		if err := f.store(finally, at, visible); err != nil {
			return nil, EndingOf(err)
		}
		if _, e = f.list(steps, at, visible); !e.ended() {
			return nil, e
		}
		if inner := f.windUpInside(at); !inner.ended() {
			return nil, inner
		}
		record.Failure = f.recorder.failure(e)
	}
	if record.Finally != nil {
		after := f.run(finally, at, visible)
		if !after.ended() {
			return nil, after
		}
		// The group's own ending has not been reported, even if it was stored while the finally waited.
		e = e.And(after)
		e.replayed = false
	}
	return f.recorder.outputsOf(record), e
}

// lacksOutputs reports whether a group's finally reads an output that was not stored.
func (f *finallies) lacksOutputs(finally *program.Finally, steps []*program.Step, at place, visible results) bool {
	for _, s := range steps {
		if record := at.record.Steps[s.ID]; record != nil {
			f.recorder.reserve.markUnstored(s, at.under(s.ID, record))
			visible.steps = with(visible.steps, s.ID, f.recorder.soFar(record))
		}
	}
	return slices.ContainsFunc(finally.Reads.Outputs, func(path []string) bool {
		_, _, err := stepsVariable{f.vars, visible}.Reach("steps", path)
		return err != nil
	})
}

func (f *finallies) store(finally *program.Finally, at place, visible results) error {
	before := at.record.Finally
	if finally == nil || before != nil && before.Source == finally.Source {
		return nil
	}
	captured, err := f.vars.capture(finally.Reads, at, visible, !f.vars.firing.selfFixed)
	if err != nil {
		return err
	}
	at.record.Finally = &progress.Finally{Source: finally.Source, Variables: captured}
	f.recorder.Touch()
	if err = f.recorder.makeRoom(captured.Size() + len(finally.Source)); err != nil {
		at.record.Finally = before
	}
	return err
}

// run runs the finally of the group at a place. If finally is nil, it runs the one that was stored.
func (f *finallies) run(finally *program.Finally, at place, visible results) Ending {
	group, stored := at.record, at.record.Finally
	firing, outer := f.vars.firing, *f.vars.firing
	defer func() {
		// In a tick, a stored finally brings a self that ends with it. In a once, its changes to self stay.
		if firing.inFinally = outer.inFinally; !outer.selfFixed {
			firing.selfFixed, firing.self = false, nil
		}
	}()
	firing.inFinally = true
	defer f.meter.useReserve()()

	var steps []*program.Step
	if finally != nil {
		steps = finally.Steps
	} else {
		compiled, err := compile.Finally(stored.Source, f.vars.program)
		if err != nil {
			group.Finally = nil
			return EndingOf(outcome.Terminalf("a stored finally cannot be run: %w", err))
		}
		start := f.vars.start(compiled)
		at.scope, at.root, steps = start.scope, start.root, compiled.Steps
		at, visible = f.vars.reinstate(stored.Variables, at, noResults)
	}
	at.scope, visible = f.recorder.resultsSoFar(group, at.scope, visible)

	if at = at.under("finally", &stored.Record); stored.Record.Began.IsZero() {
		stored.Record.Began = f.vars.now()
		f.recorder.Touch()
		// The group's steps may have taken all the memory of a run. A later run skips them, and comes straight here.
		defer f.vars.env.Budget.Claim.SecondChance()()
	}
	at.oneTry, at.deadline = false, newDeadline("the finally", at.path, stored.Record.Began, finallyTimeout)
	_, e := f.group(steps, nil, at, visible)
	if e.expired = false; e.ended() {
		group.Finally = nil
	}
	return e
}

// runRemaining runs each stored finally at or under a place, innermost first. It returns only an ending that has to
// be waited for. Failures go to the tally.
func (f *finallies) runRemaining(at place) Ending {
	if e := f.windUpInside(at); !e.ended() || at.record.Finally == nil {
		return e
	}
	e := f.run(nil, at, noResults)
	if !e.ended() {
		return e
	}
	e.replayed = false
	f.tally.notice(e)
	return Ending{}
}

func (f *finallies) windUpInside(at place) Ending {
	var endings []Ending
	for _, key := range slices.Backward(inOrder(at.record.Steps)) {
		endings = append(endings, f.windUp(at.under(key, at.record.Steps[key])))
	}
	return combine(append(endings, f.windUpItems(at, nil)...))
}

// windUpItems winds up the items of a loop, apart from those that go on.
func (f *finallies) windUpItems(at place, goOn map[string]bool) (endings []Ending) {
	for _, key := range inOrder(at.record.Items) {
		if !goOn[key] {
			endings = append(endings, f.windUp(at.under("["+key+"]", at.record.Items[key])))
		}
	}
	return endings
}

// windUp ends a step that will not go on, after running each finally in it.
func (f *finallies) windUp(at place) Ending {
	if at.record.Ended {
		return Ending{}
	}
	e := f.runRemaining(at)
	if e.ended() {
		if at.record.Asked {
			f.tally.notice(abandonedRequest(at, path.Base(at.path), errAnswerLost))
		}
		// A finally further out may yet need what this step got done.
		at.record.Output, at.record.Skipped = progress.Encode(f.recorder.soFar(at.record), f.vars.env.Secrets), true
		at.record.Close()
		f.recorder.Touch()
	}
	return e
}

// abandon winds up a whole firing.
func (f *finallies) abandon(begun firing) Ending {
	return f.vars.inFiring(begun, f.vars.start(f.vars.program), func(at place, _ results) Ending { return f.windUp(at) })
}
