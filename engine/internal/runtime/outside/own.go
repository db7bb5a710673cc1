package outside

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A Wish is a step's call of Own.
type Wish struct {
	plugin.Thing
	plugin.OwnOptions
	// Step is the plugin's name, and Order the step's position.
	Step    string
	Order   int
	Cluster plugin.Remote
	Fired   bool
	// NotYet means that the thing is not made or adopted, and ReadOnly that it is not changed either.
	NotYet, ReadOnly bool
}

// An owner brings a thing in line with a Wish.
type owner struct {
	handler
	wish   Wish
	fields comparison
	// fresh is how the thing is listed if it is new.
	fresh progress.Thing
}

// Own returns the thing once it is as wished. That is nil only if it is NotYet to be made.
func Own(ctx context.Context, s Setting, wish Wish) (*plugin.Found, error) {
	o := &owner{handler: handler{Setting: s, ctx: ctx, thing: wish.Thing}, wish: wish}
	if err := o.describe(); err != nil {
		return nil, err
	}
	if s.Offline && !wish.NotYet {
		s.Foretell(plugin.Forecast{Name: wish.String(), After: o.fields.desired, Unread: true})
		return nil, ErrNotWritten
	}
	if err := o.catchUp(); err != nil {
		return nil, err
	}
	if s.Offline || wish.NotYet && o.listed() == nil {
		o.spareFormer()
		return nil, nil
	}
	if err := o.connect(); err != nil {
		return nil, err
	}
	if err := o.reassert(); err != nil {
		return nil, err
	}
	found, err := o.look()
	if err != nil || wish.ReadOnly {
		return found, err
	}
	if !wish.Fired {
		s.WakeAt(s.Now.Add(cmp.Or(wish.Every, defaultEvery)))
	}
	if found == nil {
		return nil, o.absent(o.listed())
	}
	if err := o.vet(found); err != nil {
		return nil, err
	}
	if t := o.listed(); t == nil || t.ID != "" && t.ID != found.ID {
		if o.forget(); wish.NotYet {
			return nil, nil
		}
		if err := o.adopt(found); err != nil {
			return nil, err
		}
	}
	if err := o.present(o.listed(), found); err != nil {
		return nil, err
	}
	return found, nil
}

// describe names the thing, and brings its entry in line with the step.
func (o *owner) describe() (err error) {
	w := o.wish
	if o.fields, err = newComparison(w.OwnOptions); err != nil {
		return outcome.Terminalf("%s: %w", w, err)
	}
	stored, err := value.Normalize(w.Stored)
	if err != nil {
		return outcome.Terminalf("%s cannot be stored: %w", w, err)
	}
	o.fresh = progress.Thing{
		Step: w.Step, Stored: progress.Encode(stored, o.Secrets), Cluster: w.Cluster,
		Kind: w.Kind, Label: o.Secrets.Mask(w.String()), Service: digest(w.Service), Name: digest(w.Name), Shared: w.Findable(),
		Stem: digest(strings.ToLower(cmp.Or(w.Stem, w.Name))), Order: w.Order, Keep: w.Keep, Fired: w.Fired,
	}
	if o.name, err = o.Name(&o.fresh); err != nil {
		return err
	}
	t := o.listed()
	if t == nil {
		return nil
	}
	entry := o.entryLike(t)
	if !w.ReadOnly && (t.Keep && !entry.Keep || t.Owner != entry.Owner) {
		// The subject has had no need of a finalizer, or has been restored without its probe.
		return o.Enter(o.ctx, o.name, &entry)
	}
	*t = entry
	return nil
}

// entryLike returns a fresh entry that has got as far as another.
func (o *owner) entryLike(t *progress.Thing) progress.Thing {
	entry := o.fresh
	entry.Key, entry.ID, entry.Stage, entry.Since, entry.Until = t.Key, t.ID, t.Stage, t.Since, t.Until
	entry.Request, entry.Written, entry.Seen, entry.Released = t.Request, t.Written, t.Seen, t.Released
	entry.Sent, entry.Missed, entry.Former, entry.Visible, entry.Repeats = t.Sent, t.Missed, t.Former, t.Visible, t.Repeats
	return entry
}

// reassert makes sure of a claim that was given up, or that a crash may have kept from being checked.
func (o *owner) reassert() error {
	if t := o.listed(); t != nil && !o.wish.ReadOnly && (t.Released || t.Stage == progress.Asked) {
		t.Released = false
		return o.claim(t)
	}
	return nil
}

// claim lists the thing, unless another subject owns it.
func (o *owner) claim(t *progress.Thing) error {
	// Asking first as well means that a latecomer never makes the owner yield.
	if o.listed() == nil {
		if err := o.yield(); err != nil {
			return err
		}
	}
	if err := o.Enter(o.ctx, o.name, t); err != nil {
		return err
	}
	return o.yield()
}

// yield forgets the thing if another subject owns it.
func (o *owner) yield() error {
	if !o.fresh.Shared {
		return nil
	}
	rival, err := o.Rival(o.ctx, o.name)
	if rival != "" {
		o.forget()
		return &outcome.Error{Kind: outcome.Retry, Reason: "NotOwned", Err: fmt.Errorf("%s belongs to %s", o.fresh.Label, rival)}
	}
	return err
}

// claimAnew is claim for a thing that nothing has been sent for. If it fails, the thing is not listed.
func (o *owner) claimAnew(t progress.Thing) error {
	o.forget()
	err := o.claim(&t)
	if err != nil {
		o.forget()
	}
	return err
}

// absent is for a thing that the service does not show. t may be nil.
func (o *owner) absent(t *progress.Thing) error {
	var former *progress.Thing
	switch {
	case t == nil, t.Stage == progress.Deleting:
	case t.Stage == progress.Asked && !o.thing.Assigned && !o.wish.NotYet:
		t.Written, t.Sent, t.Since, t.Missed = o.fields.written(t), o.fields.sent(t, o.Secrets), o.Now, time.Time{}
		return o.create(t, o.fields.desired, true)
	case t.Stage == progress.Asked || t.Stage == progress.Created:
		if err := o.ruleOut(t); err != nil {
			return err
		}
		former = t.Former
	default:
		former = t
	}
	if o.forget(); o.wish.NotYet {
		return nil
	}
	entry := o.fresh
	entry.Key, entry.Stage, entry.Since, entry.Former = rand.Text(), progress.Asked, o.Now, former
	entry.Written, entry.Sent = o.fields.written(&entry), o.fields.sent(&entry, o.Secrets)
	if o.thing.Assigned && o.thing.Keyed {
		entry.Request = progress.Encode(o.fields.desired, o.Secrets)
	}
	if err := o.claimAnew(entry); err != nil {
		return err
	}
	err := o.create(o.listed(), o.fields.desired, false)
	if !errors.Is(err, outcome.ErrCalling) {
		undoCreate(o.Things(), o.name) // Nothing was sent.
	}
	return err
}

// present is for a thing that exists and is listed. It returns nil if that needs no write.
func (o *owner) present(t *progress.Thing, found *plugin.Found) error {
	if t.Stage == progress.Asked {
		t.Answered(progress.Created)
		o.Did("found, after a create with no answer", t)
	}
	seen, visible, fit := o.fields.seen(t, found.Value), o.fields.visible(t, found.Value), o.fields.fit(found.Value)
	t.ID = found.ID
	did := "repaired"
	switch {
	case t.Stage == progress.Deleting && o.isPatient(t):
		return o.await(t)
	case t.Stage == progress.Updating && seen == t.Seen && fit != matches && o.isPatient(t):
		return o.await(t)
	case t.Written != o.fields.written(t):
		did, t.Repeats = "updated", 0
	case t.Stage == progress.Settled && (seen == t.Seen || fit == matches),
		// What the service shows just after a write is its spelling of what was written. Any later, it could be drift.
		t.Stage != progress.Settled && (o.isPatient(t) || fit == matches),
		t.Stage == progress.Updating && (fit == unshown || seen != t.Seen || visible == t.Visible):
		t.Stage, t.Since, t.Until = progress.Settled, time.Time{}, time.Time{}
		t.Seen, t.Visible, t.Repeats = seen, visible, 0
		return nil
	case t.Stage == progress.Updating:
		if err := o.awaitRepeat(t); err != nil {
			return err
		}
	}
	if seen != t.Seen {
		t.Visible = ""
	}
	return o.update(t, found, did)
}

// awaitRepeat returns nil when it is time to send again an accepted update that has never shown. The service may have
// lost the work, or may never do it, so each pause is twice the last.
func (o *owner) awaitRepeat(t *progress.Thing) error {
	const mostDoublings = 7
	due := t.Since.Add(patience << min(t.Repeats, mostDoublings))
	if !o.Now.Before(due) {
		t.Repeats++
		return nil
	}
	o.WakeAt(due)
	const message = "the service has accepted the write of %s %d times, and does not show it; if it only respells a field, put that in writeOnly"
	return outcome.Waitf("Accepted", message, t.Label, t.Repeats+1)
}

func (o *owner) update(t *progress.Thing, found *plugin.Found, did string) error {
	if o.Foretell != nil {
		o.Foretell(plugin.Forecast{Name: o.wish.String(), Before: o.fields.shown(found.Value), After: o.fields.desired})
		return nil
	}
	// If the answer is lost, nothing may show which content the thing has.
	t.Written, t.Stage, t.Until = "", progress.Settled, time.Time{}
	if err := o.Enter(o.ctx, o.name, t); err != nil {
		return err
	}
	service, id, desired := o.service, t.ID, o.fields.desired
	written, before := o.fields.written(t), o.fields.seen(t, found.Value)
	send := func(ctx context.Context) (plugin.Receipt, error) { return service.Update(ctx, id, desired) }
	return o.write(send, func(h *handler, t *progress.Thing, receipt plugin.Receipt) {
		t.Written, t.Seen = written, before
		if advance(t, progress.Updated, receipt, h.Now); receipt.Later {
			t.Stage = progress.Updating
		}
		h.Did(did, t)
	})
}
