// Package slowcall does slow work off the workers, and keeps its results until the run that wants them is back.
package slowcall

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

// A Pool runs the calls of one workflow.
type Pool struct {
	running sync.WaitGroup
	// inFlight holds, for each *call, the time at which it began.
	inFlight sync.Map
}

// Wait returns once every call has ended, which they do soon after their Calls are closed.
func (p *Pool) Wait() { p.running.Wait() }

// Busy reports whether a call is in flight that does not hang. A call hangs while [HangsWhile] says so. If that has not
// been called for it, it hangs once it has lasted for hungAfter, unless that is zero.
func (p *Pool) Busy(hungAfter time.Duration) bool {
	for c, began := range p.inFlight.Range {
		hangs := hungAfter > 0 && time.Since(began.(time.Time)) > hungAfter
		if told := c.(*call).hangs.Load(); told != nil {
			hangs = (*told)()
		}
		if !hangs {
			return true
		}
	}
	return false
}

type callKey struct{}

// HangsWhile lets a test say that the call with this context gets no answer for as long as hangs returns true.
func HangsWhile(ctx context.Context, hangs func() bool) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		c.hangs.Store(&hangs)
	}
}

type call struct {
	place, request string
	// at is the time that the request was computed from: the run's, or in a firing the step's own.
	at          time.Time
	fromRunTime bool
	cancel      context.CancelFunc
	// done is set once result and err may be read.
	done   atomic.Bool
	result any
	err    error
	// wanted is set if the present run has asked for it.
	wanted bool
	// changes means that the service may act on it even if it is cancelled.
	changes bool
	// task is the one that has it now.
	task *Calls
	// noticed is set once its answer has started a run, or a run has come across it.
	noticed bool
	// ended is set once the firing's step that made it will not run again.
	ended     bool
	heldUntil time.Time
	hangs     atomic.Pointer[func() bool]
}

func (c *call) spent(now time.Time) bool { return !c.heldUntil.IsZero() && !now.Before(c.heldUntil) }

func (c *call) answered() bool { return c.done.Load() }

// free lets go of an answer that nobody will ask for again. A result that has a method Free is told.
func (c *call) free() {
	if !c.answered() {
		return
	}
	if result, ok := c.result.(interface{ Free() }); ok {
		result.Free()
	}
	c.request, c.result = "", nil
}

func (c *call) changing() bool { return c != nil && c.changes && !c.answered() }

// Calls are those of one task, such as a subject's reconciles. Only the run in progress uses them.
type Calls struct {
	Pool *Pool
	// Wake is called when a call has its answer. TakeNews then says whether to run.
	Wake func()
	// Owed is shared by the tasks of a subject. If it is nil, no call outlasts its run.
	Owed  *Owed
	calls map[string]*call
	// abandoned are changes that were still in flight when a run came to rest without them.
	abandoned []*call
	// began holds, while calls are in flight, when each step with a timeout began.
	began map[string]time.Time
}

// Result returns the answer to the call at a place in the workflow, or outcome.ErrCalling.
// It reports false if the call has yet to be started.
func (c *Calls) Result(place, request string, now time.Time) (result any, known bool, err error) {
	earlier := c.find(place)
	if earlier != nil && earlier.spent(now) {
		// The next call may need its room.
		earlier.free()
		return nil, false, nil
	}
	if earlier == nil || earlier.request != request {
		return nil, false, nil
	}
	if earlier.wanted = true; !earlier.answered() {
		return nil, true, outcome.ErrCalling
	}
	if earlier.noticed = true; earlier.err != nil && c.isOwed(place) {
		// There is no answer to store, and a retry must call again.
		delete(c.Owed.calls, place)
	}
	return earlier.result, true, earlier.err
}

// find returns the call at a place, or nil. It takes over one that another of the subject's tasks began.
func (c *Calls) find(place string) *call {
	if owed := c.Owed.at(place); owed != nil && c.calls[place] != owed {
		delete(owed.task.calls, place)
		c.put(place, owed)
	}
	return c.calls[place]
}

func (c *Calls) put(place string, begun *call) {
	if c.calls == nil {
		c.calls = map[string]*call{}
	}
	c.calls[place], begun.task = begun, c
}

func (c *Calls) isOwed(place string) bool { return c.Owed.at(place) != nil }

// TakeNews reports whether an answer has come that is a reason to run. One that a run in progress has already used
// is none: the next run would call again, and with two calls in flight that could go on for ever.
func (c *Calls) TakeNews() (found bool) {
	for _, earlier := range c.calls {
		if !earlier.noticed && earlier.answered() {
			earlier.noticed, found = true, true
		}
	}
	inFlight := len(c.abandoned)
	c.abandoned = slices.DeleteFunc(c.abandoned, (*call).answered)
	return found || len(c.abandoned) < inFlight
}

// Changes says that the call just started at a place changes something. If the next run no longer wants it, what that
// run reads may not show it yet. So it is left to end, and its end is news. A firing's call also becomes [Owed].
func (c *Calls) Changes(place string) {
	started := c.calls[place]
	if started.changes = true; !started.fromRunTime && c.Owed != nil {
		c.Owed.add(place, started)
	}
}

// Changing reports whether a call that changes something is in flight.
func (c *Calls) Changing() bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Clone(c.abandoned), maps.Values(c.calls)), (*call).changing)
}

// HasChanges is Changing, or reports that the run which has the answer to such a call has yet to end.
func (c *Calls) HasChanges() bool {
	for _, earlier := range c.calls {
		if earlier.changes && earlier.heldUntil.IsZero() {
			return true
		}
	}
	return c.Changing()
}

// ChangingAt is Changing for one place.
func (c *Calls) ChangingAt(place string) bool {
	return c.find(place).changing() || slices.ContainsFunc(c.abandoned, func(left *call) bool { return left.place == place && left.changing() })
}

// IsForFiring reports whether a context is that of a call from a tick or once. Crash tests hold those to exactly once.
// What a call fetches for the [Cache] is not, since any restart fetches it again.
func IsForFiring(ctx context.Context) bool {
	c, ok := ctx.Value(callKey{}).(*call)
	return ok && !c.fromRunTime && ctx.Value(fetchKey{}) == nil
}

// Start begins a call, in place of any other at that place.
func (c *Calls) Start(place, request string, at time.Time, fromRunTime bool, do func(context.Context) (any, error)) {
	c.Drop(place)
	ctx, cancel := context.WithCancel(context.Background())
	started := &call{place: place, request: request, at: at, fromRunTime: fromRunTime, cancel: cancel, wanted: true}
	c.put(place, started)

	pool := c.Pool
	pool.inFlight.Store(started, time.Now())
	pool.running.Go(func() {
		defer cancel()
		started.result, started.err = do(context.WithValue(ctx, callKey{}, started))
		started.done.Store(true)
		if ctx.Err() == nil {
			c.Wake()
		}
		pool.inFlight.Delete(started)
	})
}

// Hold keeps the answer at a place until a time. If it is held already, the first time stands, and is returned.
func (c *Calls) Hold(place string, until time.Time) time.Time {
	held := c.calls[place]
	if held == nil {
		return until
	}
	if held.heldUntil.IsZero() {
		held.heldUntil = until
	}
	return held.heldUntil
}

// Drop cancels and forgets the call at a place.
func (c *Calls) Drop(place string) {
	if earlier := c.find(place); earlier != nil {
		earlier.cancel()
		earlier.free()
		delete(c.calls, place)
	}
	if c.isOwed(place) {
		delete(c.Owed.calls, place)
	}
}

// HandOver forgets the call at a place, whose result the caller goes on using.
func (c *Calls) HandOver(place string) { delete(c.calls, place) }

// Ended says that a firing's step is done with the answer at a place, which is then freed as soon as it is stored.
func (c *Calls) Ended(place string) {
	if used := c.calls[place]; used != nil {
		used.ended = true
	}
}

// KeepsFailures reports whether a change has an answer that goes only when the run comes to rest, as its step is to be
// retried, while no change is in flight.
func (c *Calls) KeepsFailures() bool {
	found := false
	for place, earlier := range c.calls {
		if earlier.changing() {
			return false
		}
		found = found || earlier.changes && !earlier.ended && earlier.heldUntil.IsZero() && !c.isOwed(place)
	}
	return found
}

// Began returns when the step at a place began. A run that is repeated for its calls gets the time of the first try.
func (c *Calls) Began(place string, now time.Time) time.Time {
	if c.began == nil {
		c.began = map[string]time.Time{}
	}
	if _, ok := c.began[place]; !ok {
		c.began[place] = now
	}
	return c.began[place]
}

// RunTime is now, unless a run is being repeated to take up the answers to requests that were computed from its time.
func (c *Calls) RunTime(now time.Time) time.Time {
	for _, earlier := range c.calls {
		if earlier.fromRunTime && earlier.heldUntil.IsZero() {
			return earlier.at
		}
	}
	return now
}

// RequestTime is now, unless there is a call at a place, and then it is the time that its request was computed from.
func (c *Calls) RequestTime(place string, now time.Time) time.Time {
	if earlier := c.find(place); earlier != nil && !earlier.spent(now) {
		return earlier.at
	}
	return now
}

// InUse reports whether there is any call or answer, apart from those that Hold has kept.
func (c *Calls) InUse() bool {
	for _, earlier := range c.calls {
		if earlier.heldUntil.IsZero() {
			return true
		}
	}
	return false
}

// EndRun drops all but the calls that are owed, and the answers that the run has asked to Hold. It is not called for a
// run that is to be repeated.
func (c *Calls) EndRun() {
	c.began = nil
	for place, earlier := range c.calls {
		switch {
		case c.isOwed(place):
		case earlier.changing():
			c.abandoned = append(c.abandoned, earlier)
			delete(c.calls, place)
		case !earlier.wanted || earlier.heldUntil.IsZero():
			c.Drop(place)
		}
		earlier.wanted = false
	}
}

// Close cancels every call that is not owed.
func (c *Calls) Close() {
	for _, earlier := range c.abandoned {
		earlier.cancel()
	}
	c.abandoned = nil
	for place := range c.calls {
		if !c.isOwed(place) {
			c.Drop(place)
		}
	}
}
