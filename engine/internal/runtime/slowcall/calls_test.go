package slowcall

import (
	"context"
	"testing"
	"time"
)

func TestOnlyAnUnusedAnswerIsNews(t *testing.T) {
	calls, now := Calls{Pool: &Pool{}, Wake: func() {}}, time.Now()
	answer := func(place string) {
		calls.Start(place, "request", now, true, func(context.Context) (any, error) { return place, nil })
		calls.Pool.Wait()
	}
	answer("first")
	if !calls.TakeNews() || calls.TakeNews() {
		t.Error("an answer must be news exactly once")
	}
	answer("second")
	if result, _, _ := calls.Result("second", "request", now); result != "second" || calls.TakeNews() {
		t.Errorf("the answer %v, which the run in progress has used, must not start another", result)
	}
}

func TestAnAbandonedChangeIsNewsWhenItEnds(t *testing.T) {
	calls, end := Calls{Pool: &Pool{}, Wake: func() {}}, make(chan struct{})
	var cancelled error
	calls.Start("post", "request", time.Now(), true, func(ctx context.Context) (any, error) {
		<-end
		cancelled = ctx.Err()
		return nil, nil
	})
	calls.Changes("post")
	if calls.EndRun(); calls.TakeNews() || calls.InUse() {
		t.Error("a call that is abandoned must not bear on runs until it ends")
	}
	close(end)
	if calls.Pool.Wait(); cancelled != nil || !calls.TakeNews() || calls.TakeNews() {
		t.Errorf("it must be left to end (%v), and then be news once", cancelled)
	}
}

type freeable struct{ freed bool }

func (f *freeable) Free() { f.freed = true }

func TestAnAnswerIsFreedOnceNothingNeedsIt(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		then         func(*Calls)
		freed, keeps bool
	}{
		"its step has ended":      {then: func(c *Calls) { c.Ended("post") }},
		"and that is stored":      {then: func(c *Calls) { c.Ended("post"); c.Owed.Stored(nil) }, freed: true},
		"its step will try again": {then: func(c *Calls) { c.Owed.Stored(nil) }, keeps: true},
		"and the run has rested":  {then: func(c *Calls) { c.Owed.Stored(nil); c.EndRun() }, freed: true},
		"it is held":              {then: func(c *Calls) { c.Hold("post", now.Add(time.Minute)); c.Owed.Stored(nil); c.EndRun() }},
		"it was held":             {then: func(c *Calls) { c.Hold("post", now); _, _, _ = c.Result("post", "request", now) }, freed: true},
	} {
		calls, result := &Calls{Pool: &Pool{}, Wake: func() {}, Owed: &Owed{}}, &freeable{}
		calls.Start("post", "request", now, false, func(context.Context) (any, error) { return result, nil })
		calls.Changes("post")
		calls.Pool.Wait()
		if c.then(calls); result.freed != c.freed || calls.KeepsFailures() != c.keeps {
			t.Errorf("%s: freed is %t, and KeepsFailures %t", name, result.freed, calls.KeepsFailures())
		}
	}
}
