package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// ErrLost refuses work once another replica may have taken the shard.
var ErrLost = errors.New("the Lease has run out")

// A Term is one unbroken stretch of holding a shard. A nil Term never ends, for a flowd that elects no leader.
type Term struct {
	ctx    context.Context
	cancel context.CancelFunc
	wake   func()
	// renewed is when the last accepted renewal was sent.
	renewed  atomic.Pointer[time.Time]
	expiry   *time.Timer
	yielding atomic.Bool
	users    atomic.Int64
}

func newTerm(asked time.Time, wake func()) *Term {
	t := &Term{wake: wake}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.expiry = time.AfterFunc(validity, t.end)
	t.extend(asked)
	return t
}

func (t *Term) extend(asked time.Time) {
	t.renewed.Store(&asked)
	t.expiry.Reset(time.Until(asked.Add(validity)))
}

func (t *Term) end() {
	t.cancel()
	t.wake()
}

// Context ends when the Lease is lost, but not when it is handed over.
func (t *Term) Context() context.Context {
	if t == nil {
		return context.Background()
	}
	return t.ctx
}

// Check returns ErrLost if the term is over, and must be called just before each write or call. It reads the clock,
// since a process that was frozen may reach its next write before any timer fires. It reads the wall clock too, as only
// that counts the time for which a machine was suspended.
func (t *Term) Check() error {
	if t == nil {
		return nil
	}
	renewed := *t.renewed.Load()
	if t.ctx.Err() != nil || time.Since(renewed) >= validity || time.Since(renewed.Round(0)) >= validity {
		return ErrLost
	}
	return nil
}

// Over reports whether its users must stop, and then call Done.
func (t *Term) Over() bool { return t != nil && (t.yielding.Load() || t.ctx.Err() != nil) }

// Done says that a caller of Take has stopped all work under the term.
func (t *Term) Done() {
	if t != nil && t.users.Add(-1) == 0 {
		t.wake()
	}
}
