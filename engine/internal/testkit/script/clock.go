package script

import (
	"fmt"
	"sync"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/runtime/controller"
)

// A clock starts at the real time and then stands still. Back-offs run in real time, unless cut short.
type clock struct {
	mu      sync.Mutex
	now     time.Time
	timers  map[*func()]time.Time
	retries map[*func()]*time.Timer
}

var _ controller.Clock = (*clock)(nil)

func newClock() *clock {
	return &clock{now: time.Now().UTC().Truncate(time.Second), timers: map[*func()]time.Time{}, retries: map[*func()]*time.Timer{}}
}

func (c *clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *clock) At(t time.Time, do func()) func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !t.After(c.now) {
		do()
		return func() {}
	}
	c.timers[&do] = t
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.timers, &do)
	}
}

func (c *clock) Retry(backoff time.Duration, do func()) func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	timer := time.AfterFunc(backoff, do)
	c.retries[&do] = timer
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		timer.Stop()
		delete(c.retries, &do)
	}
}

// stepTowards moves to the next timer or to target, whichever comes first, and fires what is due.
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
	for do, timer := range c.retries {
		if timer.Stop() {
			(*do)()
		}
	}
	return c.now.Equal(target)
}

func (c call) advance() error {
	if len(c.args) != 1 {
		return errUsage
	}
	now := c.clock.Now()
	target, err := time.Parse(time.RFC3339, c.args[0])
	if err != nil {
		by, err := value.ParseDuration(c.args[0])
		if err != nil {
			return fmt.Errorf("%q is neither a duration, such as 90m, nor a time, such as 2030-01-02T15:04:05Z", c.args[0])
		}
		target = now.Add(by)
	}
	if target.Before(now) && c.launch != nil {
		return fmt.Errorf("the clock is at %s and cannot go back", now.Format(time.RFC3339))
	}
	for arrived := false; !arrived; {
		arrived = c.clock.stepTowards(target.UTC())
		if err := c.settle(); err != nil {
			return err
		}
	}
	return nil
}

func (c *clock) backingOff() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.retries) > 0
}
