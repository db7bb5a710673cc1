package interpreter

import (
	"time"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A witness notes whether an evaluation in a firing used the time or the live self, the two things that would be
// different if it were done again. Once that is stored, it gives a repeat the same.
type witness struct {
	now      time.Time
	self     plugin.Object
	used     bool
	usedSelf bool
}

// witnessed evaluates something for a record, from what that has stored, or else from the live self and this time.
func (r *interpreter) witnessed(record *progress.Record, now time.Time, evaluate func()) *witness {
	w := &witness{now: now, self: r.Session.Self()}
	if saw := record.Saw; saw != nil {
		if w.now = saw.Now; saw.Self != nil {
			w.self, _ = progress.Decode(saw.Self, r.Env.Secrets).(map[string]any)
		}
	}
	r.witness = w
	defer func() { r.witness = nil }()
	evaluate()
	return w
}

// testify stores what the witness saw, unless the record has that already.
func (r *interpreter) testify(w *witness, record *progress.Record) error {
	if w == nil || !w.used || record.Saw != nil {
		return nil
	}
	saw := &progress.Saw{Now: w.now}
	record.Saw = saw
	r.Journal.Touch()
	if !w.usedSelf || w.self == nil {
		return nil
	}
	err := r.keep(&saw.Self, progress.Encode(w.self, r.Env.Secrets))
	if err != nil {
		record.Saw = nil
	}
	return err
}

// steadily evaluates something that must come out the same each time that a firing gets to it.
func (r *interpreter) steadily(record *progress.Record, evaluate func()) error {
	if record == nil {
		evaluate()
		return nil
	}
	return r.testify(r.witnessed(record, r.now(), evaluate), record)
}

// self is the variable, which in a firing need not be the live object.
func (r *interpreter) self() any {
	self := r.Session.Self()
	switch w := r.witness; {
	case r.firing != nil && r.firing.selfFixed:
		self = r.firing.self
	case w != nil:
		self, w.used, w.usedSelf = w.self, true, true
	}
	if self == nil {
		return nil
	}
	return self
}

// shownTime is what now() gives. In a reconcile it stands still while calls are in flight,
// or a request that holds the time would be a new one whenever its answer came.
func (r *interpreter) shownTime() time.Time {
	switch {
	case r.witness != nil:
		r.witness.used = true
		return r.witness.now
	case r.firing != nil:
		return r.now()
	}
	return r.began
}

// reached goes by the clock itself, which never stands still.
func (r *interpreter) reached(t time.Time) bool {
	now := r.now()
	if r.witness != nil {
		now = r.shownTime()
	} else if now.Before(t) {
		r.wake(t)
	}
	return !now.Before(t)
}
