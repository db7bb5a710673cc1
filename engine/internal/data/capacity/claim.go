package capacity

import (
	"cmp"
	"context"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

const (
	// visitBytes and visitWork are what any visit is taken to need beyond what it counts.
	visitBytes = 64 << 10
	visitWork  = 200 * time.Microsecond
	// slack is how much memory a claim takes ahead of its need, so that most requests need no lock.
	slack = 64 << 10
)

// A Claim is the memory and the time of one visit. Only Pause is safe for concurrent use. A nil one has no limits.
type Claim struct {
	ctx   context.Context
	pool  *Pool
	user  user
	seat  seat
	turn  turn
	used  int64
	ahead time.Duration
	// first is what it began with.
	first int64
	// secondChance turns a need that is too large into an interruption.
	secondChance bool

	// A claim for loading has no seat. The most that it has used is in its holding, if it has one.
	loading bool
	holding *Holding
	most    int64
	refusal error
}

// Begin waits until there is room for a visit that starts with this much memory, and until it may work. If ctx ends
// first, the claim's Err says so. It must be ended in any case.
func (s Share) Begin(ctx context.Context, bytes int64) *Claim {
	if s.pool == nil {
		return nil
	}
	c := &Claim{ctx: ctx, pool: s.pool, user: s.user}
	c.pool.workspace.admit(&c.seat, c.user)
	_ = c.Take(min(visitBytes+bytes, c.pool.workspace.largest()-slack)) // Err reports it.
	c.first = c.used
	c.pool.turns.take(c, visitWork)
	return c
}

// Load returns a claim for making something that lasts. It takes turns, but never waits for memory or gives it back:
// that stays in the holding.
func (s Share) Load(ctx context.Context, holding *Holding) *Claim {
	if s.pool == nil {
		return nil
	}
	return &Claim{ctx: ctx, pool: s.pool, user: s.user, loading: true, holding: holding}
}

// Double makes room in the holding for the loading to be done once more. It also returns any earlier refusal.
func (c *Claim) Double() error {
	if c == nil {
		return nil
	}
	return cmp.Or(c.Err(), c.refusal, c.holding.Resize(2*c.most))
}

// Again returns a claim for that repeat.
func (c *Claim) Again() *Claim {
	if c == nil {
		return nil
	}
	return c.Share().Load(c.ctx, nil)
}

// Share is the one that the claim was taken from.
func (c *Claim) Share() Share {
	if c == nil {
		return Share{}
	}
	return Share{c.pool, c.user}
}

// Rewind gives back all that has been taken since Begin.
func (c *Claim) Rewind() {
	if c != nil {
		c.Give(c.used - c.first)
	}
}

// SecondChance is for work that can go on in a later visit, without the memory that this one has taken so far. Until done
// is called, Take answers a need that is too large with outcome.ErrCrowded.
func (c *Claim) SecondChance() (done func()) {
	if c == nil {
		return func() {}
	}
	before := c.secondChance
	c.secondChance = true
	return func() { c.secondChance = before }
}

// End gives everything back.
func (c *Claim) End() {
	if c.Pause(); c != nil && !c.loading {
		c.pool.workspace.leave(&c.seat)
	}
}

// Err is outcome.ErrCrowded once the visit must stop and give its memory back.
func (c *Claim) Err() error {
	if c != nil && (c.seat.ousted.Load() || c.ctx.Err() != nil) {
		return outcome.ErrCrowded
	}
	return nil
}

// Take waits for more memory. Its error is that of Err, or is terminal if the pool could never give so much.
func (c *Claim) Take(bytes int64) error {
	if c == nil {
		return nil
	}
	if total := c.used + bytes; c.loading {
		if total > c.most && c.refusal == nil {
			c.most, c.refusal = total, c.holding.Resize(total)
		}
		if c.refusal != nil {
			return c.refusal
		}
	} else if total > c.seat.granted {
		workspace := &c.pool.workspace
		tooLarge := total+slack > workspace.largest()
		if tooLarge && !c.secondChance {
			return outcome.Terminalf("the run needs more than the %s of memory that this flowd has for one", mebibytes(workspace.largest()))
		}
		if tooLarge || !workspace.grow(c.ctx, &c.seat, total+slack, c.Pause) {
			return outcome.ErrCrowded
		}
	}
	c.used += bytes
	return nil
}

// Give returns memory that Take gave.
func (c *Claim) Give(bytes int64) {
	if c == nil {
		return
	}
	if c.used = max(c.first, c.used-bytes); c.seat.granted-c.used > 4*slack {
		c.pool.workspace.shrink(&c.seat, c.used+slack)
	}
}

// Work announces computing that will take about this long, and waits if it is another's turn.
func (c *Claim) Work(cost time.Duration) {
	if c == nil {
		return
	}
	if c.ahead -= cost; c.ahead < 0 {
		c.pool.turns.take(c, max(cost, quantum))
		c.ahead = max(0, quantum-cost)
	}
}

// Pause lets another have the core while this visit waits for something.
func (c *Claim) Pause() {
	if c != nil {
		c.pool.turns.release(&c.turn)
	}
}

type claimKey struct{}

// With returns a context that carries a claim.
func With(ctx context.Context, c *Claim) context.Context {
	return context.WithValue(ctx, claimKey{}, c)
}

// Of returns the claim that a context carries, or nil.
func Of(ctx context.Context) *Claim {
	c, _ := ctx.Value(claimKey{}).(*Claim)
	return c
}
