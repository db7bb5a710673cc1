package interpreter

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// finallyTimeout is the deadline that each finally has of its own.
const finallyTimeout = time.Hour

// group runs a list of steps and then, in a firing, its finally, which may be nil.
func (r *interpreter) group(steps []*program.Step, finally *program.Finally, at place, visible results) (map[string]any, Ending) {
	record := at.record
	if record == nil {
		return r.list(steps, at, visible)
	}
	e := restore(record.Failure)
	if record.Finally == nil || record.Finally.Record.Began.IsZero() {
		if err := r.owe(finally, at, visible); err != nil {
			return nil, EndingOf(err)
		}
		if _, e = r.list(steps, at, visible); !e.ended() {
			return nil, e
		}
		if owed := r.windUpInside(at); !owed.ended() {
			return nil, owed
		}
		record.Failure = r.store(e)
	}
	if record.Finally != nil {
		after := r.finally(finally, at, visible)
		if !after.ended() {
			return nil, after
		}
		e = e.And(after)
		// Whatever was reported while the finally ran, the group's own ending has not been.
		e.replayed = false
	}
	return r.outputsOf(record), e
}

// owe stores a finally before its group does anything, so that it runs even if the workflow loses it.
func (r *interpreter) owe(finally *program.Finally, at place, visible results) error {
	before := at.record.Finally
	if finally == nil || before != nil && before.Source == finally.Source {
		return nil
	}
	variables, size, err := r.capture(finally.Reads, at, visible, !r.firing.selfFixed)
	if err != nil {
		return err
	}
	at.record.Finally = &progress.Finally{Source: finally.Source, Variables: variables}
	r.Journal.Touch()
	if err = r.makeRoom(size + len(finally.Source)); err != nil {
		at.record.Finally = before
	}
	return err
}

// finally runs the one that the group at this place owes. If finally is nil, it runs as it was stored.
func (r *interpreter) finally(finally *program.Finally, at place, visible results) Ending {
	group, owed := at.record, at.record.Finally
	outer := *r.firing
	defer func() {
		// A tick's stored finally brings a self of its own. A once's changes the once's.
		if r.firing.inFinally = outer.inFinally; !outer.selfFixed {
			r.firing.selfFixed, r.firing.self = false, nil
		}
	}()
	r.firing.inFinally = true
	defer r.useReserve()()

	var steps []*program.Step
	if finally != nil {
		steps = finally.Steps
	} else {
		stored, err := r.Recompile(owed.Source, r.Program)
		if err != nil {
			group.Finally = nil
			return EndingOf(&outcome.Error{Kind: outcome.Terminal, Err: fmt.Errorf("a stored finally cannot be run: %w", err)})
		}
		start := r.start(stored)
		at.scope, at.root, steps = start.scope, start.root, stored.Steps
		at, visible = r.reinstate(owed.Variables, at, noResults)
	}
	for _, key := range inOrder(group.Steps) {
		child := group.Steps[key]
		output := r.soFar(child)
		if values, _ := output.(map[string]any); child.Let {
			for name, v := range values {
				at.scope = at.scope.With(name, v)
			}
		}
		visible.steps = with(visible.steps, key, output)
		if failure := cmp.Or(child.Caught, child.Failure); failure != nil {
			visible.errors = with(visible.errors, key, failure.Message)
		}
	}

	at = at.under("finally", &owed.Record)
	if owed.Record.Began.IsZero() {
		owed.Record.Began = r.now()
		r.Journal.Touch()
	}
	at.impatient, at.limit = false, newLimit("the finally", at.path, owed.Record.Began, finallyTimeout)
	_, e := r.group(steps, nil, at, visible)
	if e.expired = false; e.ended() {
		group.Finally = nil
	}
	return e
}

// settle runs each finally that is still owed at or under a place, innermost first, as it was stored.
// It returns only an ending that has to be waited for; failures are noticed.
func (r *interpreter) settle(at place) Ending {
	if e := r.windUpInside(at); !e.ended() || at.record.Finally == nil {
		return e
	}
	e := r.finally(nil, at, noResults)
	if !e.ended() {
		return e
	}
	e.replayed = false
	r.notice(e)
	return Ending{}
}

func (r *interpreter) windUpInside(at place) Ending {
	var endings []Ending
	for _, key := range slices.Backward(inOrder(at.record.Steps)) {
		endings = append(endings, r.windUp(at.under(key, at.record.Steps[key])))
	}
	for _, key := range inOrder(at.record.Items) {
		endings = append(endings, r.windUp(at.under("["+key+"]", at.record.Items[key])))
	}
	return combine(endings)
}

// windUp ends a step that will not go on.
func (r *interpreter) windUp(at place) Ending {
	if at.record.Ended {
		return Ending{}
	}
	e := r.settle(at)
	if e.ended() {
		// A finally further out may yet need what this got done.
		at.record.Output = progress.Encode(r.soFar(at.record), r.Env.Secrets)
		at.record.Skipped = true
		at.record.Close()
		r.Journal.Touch()
	}
	return e
}
