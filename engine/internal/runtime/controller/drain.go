package controller

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
)

// An answer that cannot be stored is given up after about 16 seconds, so that a stop ends even with no API server.
const (
	firstDrainPause = 250 * time.Millisecond
	mostDrainTries  = 6
)

// An asker is the last run of a subject that is owed an answer. A drain takes the answer as that run would have.
type asker struct {
	self        *kube.Object
	resource    kube.Resource
	part        interpreter.Part
	mayComeBack bool
	// tries counts the drains that had every answer, and could not store them all.
	tries int
}

// drain is the visit of an assignment that has been stopped. It stores the answers that have come, and does no more.
func drain(ctx context.Context, v *visit) {
	s, t := v.subject, v.subject.main
	defer v.claim(ctx, s.asker.self.ContentBytes())()
	err := v.progress.open()
	r := v.beginTask(t, ownership.Run{Subject: s.asker.self, Resource: s.asker.resource, Leaving: s.asker.part.Leaves()})
	if r.mayComeBack = s.asker.mayComeBack; err == nil {
		r.result = interpreter.Answers(r.ctx, r.setting(), s.asker.part)
		err = r.store()
	}
	r.reporter().noticed(&r.result)
	r.session.End(outcome.Pending)

	t.cancelAlarms()
	if !r.result.WakeAt.IsZero() {
		t.cancels = append(t.cancels, r.clock.At(r.result.WakeAt, t.alarm))
	}
	inFlight, answered := s.owed.Count()
	if answered == 0 {
		return
	}
	if capacity.Of(r.ctx).Err() != nil {
		// It had to make room for others, which says nothing about the server.
		t.cancels = append(t.cancels, r.clock.Retry(firstDrainPause, t.alarm))
		return
	}
	if s.asker.tries == mostDrainTries {
		r.session.Log(slog.LevelError, "could not store an answer, so its request will be sent again", "error", fmt.Sprint(err))
		s.owed.Close()
		return
	}
	t.cancels = append(t.cancels, r.clock.Retry(firstDrainPause<<s.asker.tries, t.alarm))
	if inFlight == 0 {
		s.asker.tries++
	}
}

// An inheritance is the subjects that earlier assignments of the workflow still had when this one began.
// Each is touched only by the worker that has its key.
type inheritance map[kube.Key]*heirloom

type heirloom struct {
	from  *debts
	taken bool
}

// take reports whether a subject may be visited. One that has just been handed over has its progress read again.
func (i inheritance) take(v *visit) (mine bool, err error) {
	s := v.subject
	h := i[s.key]
	if h == nil || h.taken {
		return true, nil
	}
	key, queue := s.key, s.wiring.queue
	if h.from.holds(key, func() { queue.Wake(key) }) {
		return false, nil
	}
	err = v.progress.store.Look(v.ctx, key)
	h.taken = err == nil
	return h.taken, err
}
