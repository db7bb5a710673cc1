// Package outside takes one thing outside the cluster a step closer to how it should be, or to being gone. It knows no
// protocol: the calls are those of a plugin's Service. Package ownership keeps the list of things, and says which go.
//
// Each stage of a write is stored, and each run goes on from the stored stage. So a crash, a lost answer and an ordinary
// wait are the same code. A create that had no answer is the one write that cannot simply be sent again: see doubt.go.
package outside

import (
	"context"
	"errors"
	"fmt"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/store/progress"
)

const (
	defaultEvery = 5 * time.Minute
	// patience is how long a service may take to show the work that it has accepted.
	patience = 10 * time.Minute
	// Until then it is asked at intervals that grow between these bounds.
	firstPoll, longestPoll = 2 * time.Second, 30 * time.Second
)

// A Ledger is one run's access to the subject's list of things.
type Ledger interface {
	// Things may be changed in place. The run stores them when it ends, or at Save.
	Things() map[string]*progress.Thing
	Save(context.Context) error
	// Name returns the key of a thing in the list, and spares it from this run's prune. It fills in what the session knows.
	Name(*progress.Thing) (string, error)
	// Named reports whether this run has named a thing.
	Named(name string) bool
	// Spare keeps a thing from this run's prune without naming it.
	Spare(name string)
	// Enter stores a thing, with all that must be in place before it is written to.
	Enter(ctx context.Context, name string, t *progress.Thing) error
	// Rival names another subject that owns a thing, if there is one.
	Rival(ctx context.Context, name string) (string, error)
	// Approved asks a person whether to go on as if a create had made nothing.
	Approved(*progress.Thing) bool
	// Did logs a change, and Warn also records an event.
	Did(what string, t *progress.Thing)
	Warn(ctx context.Context, reason, message string)
	Desk() Desk
}

// Calls runs calls off the worker. Each place has one call at a time, whose answer lasts until the run comes to rest.
type Calls interface {
	// Result reports false if no call with this request is known at the place.
	Result(place, request string) (result any, known bool, err error)
	// Start begins a call, unless it returns an error.
	Start(place, request string, work plugin.Work) error
	// Changing reports whether a call that changes something is in flight, even one that an earlier run began.
	Changing(place string) bool
	Drop(place string)
	// Hold keeps an answer until a time, and wakes the run then.
	Hold(place string, until time.Time)
	WakeAt(time.Time)
}

// A Setting is what one run has to work with.
type Setting struct {
	Ledger
	Calls
	Now     time.Time
	Secrets *secret.Set
	// Foretell is set in a preview, and takes the place of each write. Offline means that nothing is read either.
	Foretell func(plugin.Forecast)
	Offline  bool
}

// ErrNotWritten is how a preview ends for a thing that would be made, of which nothing can be known.
var ErrNotWritten = errors.New("a preview does not make this call")

// A handler deals with one thing in one run.
type handler struct {
	Setting
	ctx     context.Context
	name    string
	thing   plugin.Thing
	service plugin.Service
}

// listed is nil if the subject does not own the thing.
func (h *handler) listed() *progress.Thing { return h.Things()[h.name] }
func (h *handler) forget()                 { delete(h.Things(), h.name) }

func (h *handler) reading() string { return "read " + h.name }
func (h *handler) writing() string { return "write " + h.name }

// An answer is what a call has given.
type answer struct {
	found  *plugin.Found
	hidden []string
	// then notes a write that has succeeded.
	then func(*handler, *progress.Thing)
}

// start begins a call, and returns the error with which the run ends for now.
func (h *handler) start(place, request string, changes bool, do func(context.Context, *answer) error) error {
	err := h.Start(place, request, plugin.Work{Changes: changes, Do: func(ctx context.Context) (any, error) {
		var a answer
		err := do(plugin.WithHidden(ctx, &a.hidden), &a)
		return a, err
	}})
	if err != nil {
		return err
	}
	return outcome.ErrCalling
}

// result gives the answer at a place. An error stays for as long as the service has asked.
func (h *handler) result(place, request string) (a answer, known bool, err error) {
	result, known, err := h.Result(place, request)
	a, _ = result.(answer)
	for _, text := range a.hidden {
		h.Secrets.Add(text)
	}
	if setback, ok := errors.AsType[*plugin.Setback](err); ok && setback.Pause > 0 {
		h.Hold(place, h.Now.Add(setback.Pause))
	}
	if kind, reason := outcome.Of(err); kind == outcome.Terminal {
		// A reconcile that rested would never learn that the service has changed its mind.
		err = &outcome.Error{Kind: outcome.Retry, Reason: reason, Err: err, Final: true}
	}
	return a, known, err
}

// catchUp takes the answer to the last write. It returns nil once the thing may be read.
func (h *handler) catchUp() error {
	a, known, err := h.result(h.writing(), "")
	if outcome.IsPending(err) || h.Changing(h.writing()) {
		return outcome.ErrCalling
	}
	if h.Desk().inFlight(h.name) {
		// The call is another task's, so its answer will not wake this one.
		h.WakeAt(h.Now.Add(firstPoll))
		return outcome.ErrCalling
	}
	h.Desk().Deliver(h.Things(), h.Did)
	if err != nil {
		return err
	}
	if known {
		h.Drop(h.writing())
		h.Drop(h.reading())
		if t := h.listed(); t != nil && a.then != nil {
			a.then(h, t)
		}
	}
	if t := h.listed(); t != nil && h.Now.Before(t.Until) {
		h.WakeAt(t.Until)
		return h.underWay(t)
	}
	return nil
}

func (h *handler) connect() (err error) {
	h.service, err = h.thing.Connect()
	return err
}

// find reads the thing, which may not be listed. It returns nil if it is absent, or there is no way to look.
func (h *handler) find(t *progress.Thing) (*plugin.Found, error) {
	var id string
	// What has taken the place of a thing that is gone has another id.
	search, request := h.thing.Searchable, ""
	if t != nil {
		id, search = t.ID, search && t.Stage == progress.Settled
		request = fmt.Sprint(t.Key, t.ID, t.Stage == progress.Asked, t.Stage == progress.Asked && h.hasWaited(t))
	}
	if id == "" && !h.thing.Findable() {
		return nil, nil
	}
	if a, known, err := h.result(h.reading(), request); known {
		return a.found, err
	}
	service := h.service
	return nil, h.start(h.reading(), request, false, func(ctx context.Context, a *answer) (err error) {
		if a.found, err = service.Find(ctx, id); a.found == nil && err == nil && id != "" && search {
			a.found, err = service.Find(ctx, "")
		}
		return err
	})
}

// write sends an update or a delete. then is called by the run that takes the answer, if that is a success.
func (h *handler) write(send func(context.Context) (plugin.Receipt, error), then func(*handler, *progress.Thing, plugin.Receipt)) error {
	return h.start(h.writing(), "", true, func(ctx context.Context, a *answer) error {
		receipt, err := send(ctx)
		a.then = func(h *handler, t *progress.Thing) { then(h, t, receipt) }
		return err
	})
}

// advance moves a thing to the stage that follows an answer.
func advance(t *progress.Thing, stage progress.Stage, receipt plugin.Receipt, now time.Time) {
	t.Answered(stage)
	t.Since, t.Until = now, time.Time{}
	if receipt.Pause > 0 {
		t.Until = now.Add(receipt.Pause)
	}
}

func (h *handler) isPatient(t *progress.Thing) bool { return h.Now.Before(t.Since.Add(patience)) }

// await has the thing read again soon.
func (h *handler) await(t *progress.Thing) error {
	h.WakeAt(h.Now.Add(min(max(h.Now.Sub(t.Since)/2, firstPoll), longestPoll)))
	return h.underWay(t)
}

func (h *handler) underWay(t *progress.Thing) error {
	if t.Stage == progress.Deleting {
		return outcome.Waitf("AwaitingDeletion", "the service has accepted the delete of %s, and still has it", t.Label)
	}
	return outcome.Waitf("Accepted", "the service has accepted the write of %s, and does not show it yet", t.Label)
}
