package controller

import (
	"sync/atomic"
	"time"
)

// longestDelay, times the debounce, is how long changes that never pause can put a reconcile off.
const longestDelay = 10

// A delay keeps a subject's reconcile back until changes pause.
type delay struct {
	since  time.Time
	cancel func()
	over   atomic.Bool
}

// debounced says whether to reconcile now, given that there is or is not a new reason to.
// It goes by the real time, like a back-off, since it is there to spare the outside world.
func (p pass) debounced(quiet time.Duration, wanted bool) bool {
	s, stirred := p.subject, p.track.stirred
	p.track.stirred = false
	if s.delay == nil {
		if quiet == 0 || !stirred || p.track.reported == nil {
			return wanted
		}
		s.delay = &delay{since: time.Now()}
	}
	h := s.delay
	if stirred && !h.over.Load() {
		p.stopDelayTimer(h)
		end := func() {
			h.over.Store(true)
			p.queue.add(s.key, news{})
			p.delays.Delete(h)
		}
		p.delays.Store(h, end)
		h.cancel = p.clock.Retry(min(quiet, longestDelay*quiet-time.Since(h.since)), end)
	}
	if !h.over.Load() {
		return false
	}
	p.stopDelayTimer(h)
	s.delay = nil
	return true
}

func (w *workflow) stopDelayTimer(h *delay) {
	if h.cancel != nil {
		h.cancel()
		w.delays.Delete(h)
	}
}

// endDelays cuts every delay short, and reports whether there was one.
func (w *workflow) endDelays() (found bool) {
	for _, end := range w.delays.Range {
		end.(func())()
		found = true
	}
	return found
}
