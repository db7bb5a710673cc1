package outside

import (
	"cmp"
	"context"
	"errors"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/store/progress"
)

const (
	// grace is how long a create that had no answer may still take effect, after it was first looked for.
	grace = time.Minute
	// keyLifetime is how long a service is trusted to remember an idempotency key.
	keyLifetime = 24 * time.Hour
)

// create sends the create of a thing that is listed as Asked. With again, an earlier one may have been carried out.
func (h *handler) create(t *progress.Thing, desired any, again bool) error {
	if h.Foretell != nil {
		h.Foretell(plugin.Forecast{Name: h.thing.String(), After: desired})
		return ErrNotWritten
	}
	if err := h.Save(h.ctx); err != nil {
		return err
	}
	service, key, identity, desk := h.service, t.Key, h.thing.Identity, h.Desk()
	finish := desk.begin(h.name, key)
	err := h.start(h.writing(), "", true, func(ctx context.Context, _ *answer) error {
		var news *delivery
		defer func() {
			if finish(news); ctx.Err() != nil {
				desk.wake() // A call that was cancelled wakes nobody.
			}
		}()
		receipt, err := service.Create(ctx, desired, key)
		setback, isSetback := errors.AsType[*plugin.Setback](err)
		switch kind, _ := outcome.Of(err); {
		case err == nil && receipt.ID == "" && !identity.Findable():
			return errors.New("the service has not said which id it gave to " + identity.String())
		case err == nil:
			news = &delivery{receipt: receipt}
		// The refusal of a repeat speaks for the first request only if that had the same content.
		case kind == outcome.Terminal && (!again || identity.Assigned), isSetback && setback.NoEffect && !again:
			news = &delivery{refused: true}
		}
		return err
	})
	if !errors.Is(err, outcome.ErrCalling) {
		finish(nil)
	}
	return err
}

// undoCreate is for a create that has made nothing. The thing that it was to replace is listed again, since the service
// may have refused because that is still there.
func undoCreate(things map[string]*progress.Thing, name string) {
	progress.Put(&things, name, things[name].Former)
}

// ruleOut is for a thing whose create was sent, and that the service has never shown. It returns nil once it is sure that
// the create has made nothing. Until then it repeats the create with its key, waits, or asks a person.
func (h *handler) ruleOut(t *progress.Thing) error {
	switch {
	case t.Stage == progress.Created && h.isPatient(t):
		return h.await(t)
	case t.Stage == progress.Created && !h.thing.Assigned:
		return nil
	case t.Stage == progress.Created:
		// To make another might add one at each try, if the fault is in how it is read.
		h.WakeAt(h.Now.Add(longestPoll))
		return h.askPerson(t, "was accepted, but the service has never shown it")
	case h.thing.Keyed && t.Request != nil && h.Now.Before(t.Since.Add(keyLifetime)):
		return h.create(t, progress.Decode(t.Request, h.Secrets), true)
	case !h.thing.Findable():
		return h.askPerson(t, "had no clear answer, and flowd has no way to find out whether it was made")
	case !h.hasWaited(t):
		t.Missed = cmp.Or(t.Missed, h.Now)
		h.WakeAt(t.Missed.Add(grace))
		h.Desk().wait(h.name, t.Key, t.Missed.Add(grace).Sub(h.Now))
		return outcome.Waitf("Unanswered", "the create of %s had no answer, and may yet take effect", t.Label)
	}
	return nil
}

func (h *handler) hasWaited(t *progress.Thing) bool {
	return !t.Missed.IsZero() && !h.Now.Before(t.Missed.Add(grace)) || h.Desk().hasWaited(h.name, t.Key)
}

func (h *handler) askPerson(t *progress.Thing, what string) error {
	if h.Approved(t) {
		h.Did("taken not to exist, by approval", t)
		return nil
	}
	const message = "the create of %s, at %s, %s; look in the service, delete it if it is there, and then run flowd approve"
	return outcome.Waitf("InDoubt", message, t.Label, t.Since.UTC().Format(time.RFC3339), what)
}

// askWhose is for a thing that is unlike what an unanswered create has sent. The service may have respelled it, or someone
// else may have made it. It returns nil once a person has said that the create made nothing.
func (h *handler) askWhose(t *progress.Thing, found *plugin.Found) error {
	if h.Approved(t) {
		h.Did("taken to be someone else's, by approval", t)
		return nil
	}
	const message = "the create of %s, at %s, had no clear answer, and the one that is there has another %s than was sent; " +
		"if it is flowd's, set adopt or delete it, and if not, run flowd approve"
	h.WakeAt(h.Now.Add(longestPoll))
	return outcome.Waitf("InDoubt", message, t.Label, t.Since.UTC().Format(time.RFC3339), unlikeSent(t, found.Value))
}
