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
	life   *life
	ctx    context.Context
	cancel context.CancelFunc
	wake   func()
	// yielding is when its users were asked to stop, and nil while they may go on.
	yielding atomic.Pointer[time.Time]
	// users counts those who have taken it, and lingering those of them that only await answers.
	users, lingering atomic.Int64
}

func newTerm(l *life, wake func()) *Term {
	t := &Term{life: l, wake: wake}
	t.ctx, t.cancel = context.WithCancel(l.ctx)
	return t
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

// Check returns ErrLost if the term is over, and must be called just before each write or call.
func (t *Term) Check() error {
	if t != nil && (t.ctx.Err() != nil || t.life.over()) {
		return ErrLost
	}
	return nil
}

// Over reports whether its users must stop, and then call Done.
func (t *Term) Over() bool { return t != nil && (t.yielding.Load() != nil || t.ctx.Err() != nil) }

// Done says that a caller of Take has stopped its work, apart from awaiting the answers to requests, which linger does.
// The Lease is not handed over before that returns.
func (t *Term) Done(linger func()) {
	if t == nil {
		linger()
		return
	}
	t.lingering.Add(1)
	linger()
	t.users.Add(-1)
	t.lingering.Add(-1)
	t.wake()
}
