package controller

import (
	"sync/atomic"
	"time"
)

// longestHold, times the debounce, is how long changes that never pause can put a reconcile off.
const longestHold = 10

// A hold keeps a subject's reconcile back until changes pause.
type hold struct {
	since  time.Time
	cancel func()
	over   atomic.Bool
}

// debounced says whether to reconcile now, given that there is or is not a new reason to.
// It goes by the real time, like a back-off, since it is there to spare the outside world.
func (p pass) debounced(quiet time.Duration, wanted bool) bool {
	s, stirred := p.subject, p.track.stirred
	p.track.stirred = false
	if s.hold == nil {
		if quiet == 0 || !stirred || p.track.reported == nil {
			return wanted
		}
		s.hold = &hold{since: time.Now()}
	}
	h := s.hold
	if stirred && !h.over.Load() {
		p.stopHoldTimer(h)
		end := func() {
			h.over.Store(true)
			p.queue.add(s.key, news{})
			p.holds.Delete(h)
		}
		p.holds.Store(h, end)
		h.cancel = p.clock.Retry(min(quiet, longestHold*quiet-time.Since(h.since)), end)
	}
	if !h.over.Load() {
		return false
	}
	p.stopHoldTimer(h)
	s.hold = nil
	return true
}

func (w *workflow) stopHoldTimer(h *hold) {
	if h.cancel != nil {
		h.cancel()
		w.holds.Delete(h)
	}
}

// endHolds cuts every hold short, and reports whether there was one.
func (w *workflow) endHolds() (found bool) {
	for _, end := range w.holds.Range {
		end.(func())()
		found = true
	}
	return found
}
