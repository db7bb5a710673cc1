package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const (
	// mostRounds ends a preview whose runs keep causing more runs.
	mostRounds = 100
	// mostLoads is how often in a row one key may be run again for a watch that has loaded, before the next key is.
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
// so that the outcome does not depend on timing, and retries nothing that has failed. It also says, by their full
// names, which workflows have found a subject.
func (c *Controller) RunToRest(ctx context.Context) (stops []Stop, hasSubjects map[string]bool) {
	workflows := c.running()
	for _, w := range workflows {
		defer context.AfterFunc(ctx, w.cancel)()
	}
	for round, busy := 0, true; busy && round < mostRounds; round++ {
		busy = false
		for _, w := range workflows {
			busy = w.runRound(ctx) || busy
		}
	}
	hasSubjects = map[string]bool{}
	for _, w := range workflows {
		name := w.runner.program.FullName()
		w.wiring.queue.Each(func(s *subject, waiting bool) {
			stops = append(stops, s.stops(name, waiting)...)
			hasSubjects[name] = hasSubjects[name] || s.key.Kind != ""
		})
	}
	return stops, hasSubjects
}

// Held returns what waits for an approval, by the full name of the workflow.
func (c *Controller) Held() map[string][]workflowstatus.Held {
	all := map[string][]workflowstatus.Held{}
	for _, w := range c.running() {
		if held := w.keeper.Report(); len(held) > 0 {
			all[w.runner.program.FullName()] = held
		}
	}
	return all
}

// runRound visits each key that waits, and reports whether there was any.
func (w *Running) runRound(ctx context.Context) bool {
	queue, objects := w.wiring.queue, w.wiring.cache
	w.wiring.calls.Wait()
	w.debouncer.endAll()
	if queue.Sort() == 0 {
		// A run may have made the CRD that a watch lacked.
		objects.RetryWatches(ctx)
		objects.AwaitWatches(ctx)
	}
	waiting := queue.Sort()
	for n := 0; n < waiting && ctx.Err() == nil; n++ {
		loads := 0
		queue.VisitNext(func(s *subject) bool {
			objects.AwaitWatches(ctx)
			loads++
			return s.main.state.Phase == taskstate.Loading && loads < mostLoads
		})
	}
	return waiting > 0 && ctx.Err() == nil
}

// stops lists the subject's tasks that did not finish. waiting means that its key is still in the queue.
func (s *subject) stops(workflow string, waiting bool) (stops []Stop) {
	key, main := s.key, s.main.state
	if key == workqueue.Housekeeping {
		key, waiting = noSubject, waiting || main.Phase == taskstate.Loading
	}
	add := func(r report) {
		if r.kind != outcome.Finished {
			stops = append(stops, Stop{workflow, key, r.kind != outcome.Waiting, r.kind == outcome.Pending, r.step, r.reason, r.message})
		}
	}
	tasks := []*task{s.main}
	for _, timer := range slices.Sorted(maps.Keys(s.ticks)) {
		tasks = append(tasks, s.ticks[timer])
	}
	if s.mail != nil && s.mail.refusal != nil {
		add(*s.mail.refusal)
	}
	for _, t := range tasks {
		if t.reported != nil {
			add(t.passed)
			add(*t.reported)
		}
	}
	if failure := s.timerFailure; failure.Failed() {
		add(report{failure.Kind, failure.Step, s.timerFailureReason, failure.Err.Error()})
	}
	if waiting || main.Conflicts > 0 {
		add(report{outcome.Pending, "", "Unsettled", fmt.Sprintf("it does not come to rest within %d runs", mostRounds)})
	}
	return stops
}
