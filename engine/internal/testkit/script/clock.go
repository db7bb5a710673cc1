package script

import (
	"math"
	"sync"
	"time"
)

const (
	// briefPause is less than the back-off after any failure, and more than the first few pauses after a conflict.
	// A run that is only to be repeated after a conflict has not come to rest.
	briefPause = 200 * time.Millisecond
	anyPause   = time.Duration(math.MaxInt64)
)

// A clock starts at the real time and then stands still until the script moves it.
type clock struct {
	// Unless virtualOnly is set, a back-off also ends in real time. A command such as exec may be waiting for the
	// retry, and has no way to say so.
	virtualOnly bool

	mu       sync.Mutex
	now      time.Time
	timers   map[*func()]time.Time
	backOffs map[*func()]time.Duration
}

func newClock() *clock {
	now := time.Now().UTC().Truncate(time.Second)
	return &clock{now: now, timers: map[*func()]time.Time{}, backOffs: map[*func()]time.Duration{}}
}

func (c *clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *clock) At(t time.Time, do func()) func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.After(c.now) {
		c.timers[&do] = t
	} else {
		do()
	}
	return func() { c.cancel(&do) }
}

func (c *clock) Retry(backOff time.Duration, do func()) func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.backOffs[&do] = backOff
	if !c.virtualOnly {
		time.AfterFunc(backOff, func() {
			if c.cancel(&do) {
				do()
			}
		})
	}
	return func() { c.cancel(&do) }
}

func (c *clock) cancel(do *func()) (wasBackOff bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, wasBackOff = c.backOffs[do]
	delete(c.timers, do)
	delete(c.backOffs, do)
	return wasBackOff
}

// endBackOffs ends those up to a length, and reports whether there was one.
func (c *clock) endBackOffs(longest time.Duration) (found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.endBackOffsLocked(longest)
}

func (c *clock) endBackOffsLocked(longest time.Duration) (found bool) {
	for do, length := range c.backOffs {
		if length <= longest {
			delete(c.backOffs, do)
			(*do)()
			found = true
		}
	}
	return found
}

func (c *clock) backingOff() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.backOffs) > 0
}

// stepTowards moves to the next timer or to target, whichever comes first, fires what is due and ends every back-off.
func (c *clock) stepTowards(target time.Time) (arrived bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = target
	for _, at := range c.timers {
		if at.Before(c.now) {
			c.now = at
		}
	}
	for do, at := range c.timers {
		if !at.After(c.now) {
			delete(c.timers, do)
			(*do)()
		}
	}
	c.endBackOffsLocked(anyPause)
	return c.now.Equal(target)
}
