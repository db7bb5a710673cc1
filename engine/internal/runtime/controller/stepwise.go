package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const (
	// mostRounds ends a preview whose runs keep causing more runs.
	mostRounds = 100
	// mostLoads is how often in a row one key may be run again for a watch that has loaded, before the next gets its turn.
	mostLoads = 1000
)

// A Stop is where a workflow's runs for one subject came to rest before their end. Its text is masked.
type Stop struct {
	Workflow string
	// Subject is zero for the workflow itself.
	Subject kube.Key
	// Unsettled is the failure of runs that never came to rest.
	Failed, Unsettled     bool
	Step, Reason, Message string
}

// RunToRest does the work of previewed workflows, which have no workers. It takes one key at a time in a fixed order,
// so that the outcome does not depend on timing, and retries nothing that has failed. It also says, by their IDs,
// which workflows have found a subject.
func (c *Controller) RunToRest(ctx context.Context) (stops []Stop, hasSubjects map[string]bool) {
	c.mu.Lock()
	workflows := slices.SortedFunc(maps.Values(c.workflows), func(a, b *workflow) int { return cmp.Compare(a.program.FullName(), b.program.FullName()) })
	c.mu.Unlock()
	for _, w := range workflows {
		defer context.AfterFunc(ctx, w.cancel)()
	}
	for range mostRounds {
		busy := false
		for _, w := range workflows {
			busy = w.runRound(ctx) || busy
		}
		if !busy {
			break
		}
	}
	hasSubjects = map[string]bool{}
	for _, w := range workflows {
		stops = append(stops, w.stops()...)
		hasSubjects[w.program.FullName()] = slices.ContainsFunc(w.queue.keys(), func(key kube.Key) bool { return key.Kind != "" })
	}
	return stops, hasSubjects
}

// Held says by workflow what waits for an approval.
func (c *Controller) Held() map[string][]workflowstatus.Held {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := map[string][]workflowstatus.Held{}
	for _, w := range c.workflows {
		if held := w.held(); len(held) > 0 {
			all[w.id.String()] = held
		}
	}
	return all
}

// runRound gives each key that waits one turn, and reports whether there was any.
func (w *workflow) runRound(ctx context.Context) bool {
	q := w.queue
	w.calls.Wait()
	w.endDelays()
	if q.sort() == 0 {
		// A run may have made the CRD that a watch lacked.
		w.cache.RetryWatches(ctx)
		w.cache.AwaitWatches(ctx)
	}
	waiting := q.sort()
	for n := 0; n < waiting && ctx.Err() == nil; n++ {
		for loads, again := 1, true; again; loads++ {
			e, why := q.take()
			found := q.work(e.subject, why)
			w.cache.AwaitWatches(ctx)
			q.finish(e, found)
			again = e.subject.main.loading && loads < mostLoads && q.moveToFront(e)
		}
	}
	return waiting > 0 && ctx.Err() == nil
}

// inOrder puts the workflow's own keys, which have no kind, first.
func inOrder(a, b *entry) int {
	return a.subject.key.CompareByKind(b.subject.key)
}

func (q *queue) sort() (waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	slices.SortFunc(q.line, inOrder)
	return len(q.line)
}

func (q *queue) moveToFront(e *entry) (waits bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.Index(q.line, e)
	if at >= 0 {
		q.line = slices.Insert(slices.Delete(q.line, at, at+1), 0, e)
	}
	return at >= 0
}

func (w *workflow) stops() (stops []Stop) {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	for _, e := range slices.SortedFunc(maps.Values(w.queue.entries), inOrder) {
		s := e.subject
		var reports []report
		for _, key := range slices.Sorted(maps.Keys(s.ticks)) {
			reports = append(reports, s.ticks[key].standing()...)
		}
		if reports = append(s.main.standing(), reports...); s.timerTrouble.Failed() {
			trouble := s.timerTrouble
			reports = append(reports, report{trouble.Kind, trouble.Step, cmp.Or(trouble.Reason, "Failed"), trouble.Err.Error()})
		}
		if e.waiting || s.main.conflicts > 0 || s.key == upkeepKey && s.main.loading {
			reports = append(reports, report{kind: outcome.Pending, reason: "Unsettled", message: fmt.Sprintf("it does not come to rest within %d runs", mostRounds)})
		}
		for _, r := range reports {
			stop := Stop{w.program.FullName(), s.key, r.kind != outcome.Waiting, r.kind == outcome.Pending, r.step, r.reason, r.message}
			if s.key == upkeepKey {
				stop.Subject = noSubject
			}
			stops = append(stops, stop)
		}
	}
	return stops
}

// standing is what the track last reported, unless that was success.
func (t *track) standing() []report {
	if t.reported == nil {
		return nil
	}
	return slices.DeleteFunc([]report{t.passed, *t.reported}, func(r report) bool { return r.kind == outcome.Finished })
}
