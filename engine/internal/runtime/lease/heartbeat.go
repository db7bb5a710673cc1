package lease

import (
	"context"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
)

// A life is one unbroken stretch for which the process's heartbeat has been renewed in time. Terms end with it.
type life struct {
	ctx    context.Context
	cancel context.CancelFunc
	// lease is the heartbeat as it first was.
	lease *kube.Object
	// renewed is when the last accepted renewal was sent.
	renewed atomic.Pointer[time.Time]
	expiry  *time.Timer
}

func newLife(lease *kube.Object, asked time.Time, ended func()) *life {
	l := &life{lease: lease}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	context.AfterFunc(l.ctx, ended)
	l.expiry = time.AfterFunc(validity, l.cancel)
	l.extend(asked)
	return l
}

func (l *life) extend(asked time.Time) {
	l.renewed.Store(&asked)
	l.expiry.Reset(time.Until(asked.Add(validity)))
}

// over reads the clock, since a process that was frozen may reach its next write before any timer fires. It reads the
// wall clock too, as only that counts the time for which a machine was suspended. A nil life is over.
func (l *life) over() bool {
	if l == nil {
		return true
	}
	renewed := *l.renewed.Load()
	return l.ctx.Err() != nil || time.Since(renewed) >= validity || time.Since(renewed.Round(0)) >= validity
}

func (l *life) end() {
	if l != nil {
		l.cancel()
	}
}

// A heartbeat is the one Lease that a process renews, however many it holds.
type heartbeat struct {
	board *board
	// changed is called when a life begins or ends.
	changed func()
	life    atomic.Pointer[life]
	// last is the Lease as it was last written. unsure means that a write has failed since.
	last   *kube.Object
	unsure bool
}

func (h *heartbeat) name() string { return "flowd-process." + shortHash(h.board.holder) }

// beat renews the Lease, or creates it.
func (h *heartbeat) beat() (err error) {
	if h.unsure {
		live, err := h.board.get(h.name())
		if err != nil {
			return err
		}
		if h.last = live; live == nil {
			h.life.Load().end()
		}
	}
	asked := time.Now()
	written, err := h.board.write(h.name(), heartbeats, int(duration.Seconds()), map[string]any{}, h.last)
	if h.unsure = err != nil; h.unsure {
		return err
	}
	h.last = written
	if current := h.life.Load(); !current.over() && current.lease.UID == written.UID {
		current.extend(asked)
		return nil
	}
	h.life.Swap(newLife(written, asked, h.changed)).end()
	h.changed()
	return nil
}
