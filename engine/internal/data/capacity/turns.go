package capacity

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// quantum is how much counted work one turn is for.
	quantum = 2 * time.Millisecond
	// A tenant whose recent use is below light needs no turn. Use is forgotten by half in each halfLife.
	light    = 30 * time.Millisecond
	halfLife = time.Second
	// brief is the time within which most visits end.
	brief = 10 * time.Millisecond
	// patience is added to the time after which a turn passes on although it was not given up, as in a step that hangs.
	patience = 100 * time.Millisecond
)

// The turns keep busy tenants to a number of cores. Go's scheduler alone is fair to goroutines, which would give most
// to whoever has most runs, and would put each wait of a small run behind all of those.
type turns struct {
	mu     sync.Mutex
	free   int
	line   []*Claim
	recent map[user]usage
	swept  time.Time
}

// A turn is one claim's hold on a core, or its wait for one. The lock of the turns guards it.
type turn struct {
	user user
	// cost is that of the next piece of work, and had the time of all its turns so far.
	cost, had time.Duration
	// began is zero unless it has a core. given is closed when it gets one.
	began time.Time
	given chan struct{}
	lapse *time.Timer
}

// A usage is the time that someone has had on a core lately.
type usage struct {
	amount float64
	at     time.Time
}

func (u usage) by(now time.Time) time.Duration {
	return time.Duration(u.amount * math.Exp2(-float64(now.Sub(u.at))/float64(halfLife)))
}

func (t *turns) charge(u user, cost time.Duration, now time.Time) {
	for _, u := range [...]user{u, u.whole()} {
		t.recent[u] = usage{float64(t.recent[u].by(now) + cost), now}
	}
	if now.Sub(t.swept) > time.Minute {
		t.swept = now
		maps.DeleteFunc(t.recent, func(_ user, u usage) bool { return u.by(now) == 0 })
	}
}

// take ends the claim's turn, if it has one, and returns when it may do some more work, or must stop.
func (t *turns) take(c *Claim, cost time.Duration) {
	t.mu.Lock()
	now := time.Now()
	t.end(&c.turn, now)
	if t.recent[c.user.whole()].by(now)+cost < light {
		t.charge(c.user, cost, now)
		t.handOut(now)
		t.mu.Unlock()
		return
	}
	given := make(chan struct{})
	c.turn.user, c.turn.cost, c.turn.given = c.user, cost, given
	t.line = append(t.line, c)
	t.handOut(now)
	t.mu.Unlock()
	select {
	case <-given:
		return
	case <-c.seat.out:
	case <-c.ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.line = slices.DeleteFunc(t.line, func(other *Claim) bool { return other == c })
}

func (t *turns) release(held *turn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.end(held, now)
	t.handOut(now)
}

func (t *turns) end(held *turn, now time.Time) {
	if !held.began.IsZero() {
		held.lapse.Stop()
		t.charge(held.user, now.Sub(held.began), now)
		held.had, held.began = held.had+now.Sub(held.began), time.Time{}
		t.free++
	}
}

// handOut serves the tenant that has had least, then its workflow that has had least, and then that one's oldest visit.
// So long visits end one after another, and do not all hold their memory until the last moment. Brief ones go before them.
func (t *turns) handOut(now time.Time) {
	for ; t.free > 0 && len(t.line) > 0; t.free-- {
		next := slices.MinFunc(t.line, func(a, b *Claim) int {
			first, second := a.user, b.user
			if first == second {
				return cmp.Or(cmp.Compare(min(a.turn.had/brief, 1), min(b.turn.had/brief, 1)), cmp.Compare(a.seat.arrival, b.seat.arrival))
			} else if first.tenant != second.tenant {
				first, second = first.whole(), second.whole()
			}
			return cmp.Compare(t.recent[first].by(now), t.recent[second].by(now))
		})
		t.line = slices.DeleteFunc(t.line, func(other *Claim) bool { return other == next })
		held := &next.turn
		held.began, held.lapse = now, time.AfterFunc(2*held.cost+patience, func() { t.release(held) })
		close(held.given)
	}
}
