package model

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/testkit/fault"
)

var (
	soakLength   = flag.Duration("soak", 0, "how long the soak churns; with 0 it is skipped")
	soakSubjects = flag.Int("subjects", 1000, "how many subjects the soak has")
)

// lightFaults is lighter than heavyFaults, since one watch now carries the events of all the subjects.
var lightFaults = fault.Rates{
	fault.Conflict: 0.02, fault.Throttle: 0.005, fault.ServerError: 0.02, fault.LostReply: 0.02,
	fault.Cut: 0.002, fault.Silence: 0.001, fault.Expiry: 0.001, fault.Lag: 0.002,
}

// A sample is of the whole test process.
type sample struct{ heapKB, goroutines, watches int }

func (w *scenario) sample() sample {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return sample{int(memory.HeapAlloc >> 10), runtime.NumGoroutine(), w.faults.Watches()}
}

// TestSoak neither restarts flowd nor edits a workflow, as either would wipe out a leak.
func TestSoak(t *testing.T) {
	if *soakLength == 0 {
		t.Skip("make soak runs it")
	}
	const samples = 30
	w := newScenario(t, *firstSeed)
	w.flowd.silence = 10 * time.Second
	w.addBystanders()
	for i := range *soakSubjects {
		w.createWidget(w.addSlot(i%10 == 0))
	}
	w.flowd.start()
	w.require(w.settle(collectorGrace))
	before := w.restingSample()
	t.Logf("at rest before: %+v", before)

	// A new name each time shows whatever is kept by name and never dropped.
	operations := 0
	replace := func(s *slot) {
		w.deleteWidget(s)
		s.name = fmt.Sprint("n", operations)
		w.createWidget(s)
	}
	// In its own home the name would still be taken, and the subjects would dwindle.
	moveOn := func(s *slot) {
		w.deleteWidget(s)
		s.home = w.homes[(slices.Index(w.homes, s.home)+1)%len(w.homes)]
		w.createWidget(s)
	}
	var away []*slot
	relabel := func(s *slot) {
		w.unlabel(s)
		if away = append(away, s); len(away) > 5 {
			w.label(away[0])
			away = away[1:]
		}
	}
	all := mix{}.with(4, w.editWidget).with(2, replace).with(1, relabel).with(1, moveOn).with(3, w.drift)
	w.faults.Set(lightFaults)
	var during []sample
	began, requests := time.Now(), w.flowd.answered.Load()
	for n := 1; n <= samples; n++ {
		for time.Since(began) < *soakLength*time.Duration(n)/samples {
			pick(w, all)(pick(w, w.slots))
			operations++
			// Nothing reads them here, and they would look like a leak.
			w.deletes.forget()
			within(time.Second, 10*time.Millisecond, func() bool { return w.flowd.inFlight.Load() < 4 })
			<-time.After(20 * time.Millisecond)
		}
		during = append(during, w.sample())
		t.Logf("%v: %d operations, %+v", time.Since(began).Round(time.Second), operations, during[n-1])
		if n == samples/2 {
			w.restartServer()
		} else if n%5 == 0 {
			w.editSettings(pick(w, w.slots))
		}
	}
	for _, s := range away {
		w.label(s)
	}
	ended := time.Now()
	t.Logf("%d operations, %d requests, faults: %v", operations, w.flowd.answered.Load()-requests, w.faults.Fired())
	w.require(w.settle(collectorGrace))
	t.Logf("correct after %v, with %d Widgets", time.Since(ended).Round(time.Second), len(w.list(widgets, w.homes...))-len(w.homes))
	// The test's own record of who left grows with every operation, and has now been checked.
	w.teardowns.expected = nil
	w.teardowns.done.Clear()
	after := w.restingSample()
	t.Logf("at rest after: %+v", after)

	early, late := median(during[:samples/3]), median(during[2*samples/3:])
	t.Logf("median of the first third: %+v, and of the last: %+v", early, late)
	if after.heapKB > before.heapKB*11/10 || after.goroutines > before.goroutines+5 || after.watches > before.watches {
		t.Errorf("at rest, %+v has grown to %+v", before, after)
	}
	if late.heapKB > early.heapKB*5/4 || late.goroutines > early.goroutines*3/2 || late.watches > before.watches+2 {
		t.Errorf("under churn, %+v has grown to %+v", early, late)
	}
	for kind := range lightFaults {
		if w.faults.Fired()[kind] == 0 {
			t.Errorf("the fault %q never fired", kind)
		}
	}
}

// restingSample passes over a watch that is just being opened anew, and an idle connection that is just closing.
func (w *scenario) restingSample() sample {
	// With few subjects the history is short at first, and its filling would look like a leak.
	w.history.forget()
	var some []sample
	for range 20 {
		<-time.After(time.Second)
		some = append(some, w.sample())
	}
	resting := median(some)
	// What the oracle rendered stays in the heap for some seconds, and would hide a leak.
	for _, s := range some {
		resting.heapKB = min(resting.heapKB, s.heapKB)
	}
	return resting
}

func median(samples []sample) sample {
	middle := func(of func(sample) int) int {
		var all []int
		for _, s := range samples {
			all = append(all, of(s))
		}
		slices.Sort(all)
		return all[len(all)/2]
	}
	return sample{
		middle(func(s sample) int { return s.heapKB }), middle(func(s sample) int { return s.goroutines }), middle(func(s sample) int { return s.watches }),
	}
}
