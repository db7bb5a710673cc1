package controller

import (
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
)

// A debouncer keeps the timers that put reconciles off until changes pause. Like a back-off it goes by the real time,
// since it is there to spare the outside world.
type debouncer struct {
	clock Clock
	// pending holds, for each *delay that is running, the function that ends it.
	pending sync.Map
}

type delay struct {
	since  time.Time
	cancel func()
	over   atomic.Bool
}

// allows reports whether the subject's reconcile runs now.
func (b *debouncer) allows(s *subject, start taskstate.Start, quiet time.Duration) bool {
	var debounce taskstate.Debounce
	if s.main.reported != nil {
		debounce.Quiet = quiet
	}
	d := s.delay
	if d != nil {
		debounce.Waited, debounce.Over = time.Since(d.since), d.over.Load()
	}
	var next taskstate.Delay
	if s.main.state, next = s.main.state.Debounce(start, debounce); d != nil && (next.Run || next.Restart) {
		d.cancel()
		b.pending.Delete(d)
		s.delay = nil
	}
	if next.Restart {
		s.delay = b.begin(s.wiring.queue, s.key, time.Now().Add(-debounce.Waited), next.Pause)
	}
	return next.Run
}

func (b *debouncer) begin(queue *queue, key kube.Key, since time.Time, pause time.Duration) *delay {
	d := &delay{since: since}
	end := func() {
		d.over.Store(true)
		queue.Add(key, workqueue.News{})
		b.pending.Delete(d)
	}
	b.pending.Store(d, end)
	d.cancel = b.clock.Retry(pause, end)
	return d
}

// endAll cuts every delay short, and reports whether there was one.
func (b *debouncer) endAll() (found bool) {
	for _, end := range b.pending.Range {
		end.(func())()
		found = true
	}
	return found
}
