package controller_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	second, minute, hour = time.Second, time.Minute, time.Hour

	onWidgets = `
	triggers: [{watch: {apiVersion: example.com/v1, kind: Widget}}]`
	noting = `
	steps: [{uses: note, with: {text: '${{ self.metadata.name }}', then: '${{ self.spec.then ?? omit }}'}}]`
)

// expectBackoff checks that the pauses between some runs double from the first, less a tenth at most.
func (h *harness) expectBackoff(runs []time.Duration, first time.Duration) {
	h.t.Helper()
	for i, full := 1, first; i < len(runs); i, full = i+1, min(2*full, 5*minute) {
		if pause := runs[i] - runs[i-1]; pause > full || pause < full*9/10 {
			h.t.Errorf("pause %d lasted %v, want about %v", i, pause, full)
		}
	}
}

func TestWhenAReconcileRuns(t *testing.T) {
	inVirtualTime(t, "only for a change, unless it is to be retried", func(h *harness) {
		h.start(onWidgets + noting)
		for _, then := range []string{"finish", "wait", "fail"} {
			h.put(widgets, then, "spec: {then: "+then+"}")
		}
		h.advance(hour)
		h.put(widgets, "fail", "spec: {size: 2}")
		h.advance(hour)
		h.expectRuns("finish", 0)
		h.expectRuns("wait", 0)
		h.expectRuns("fail", 0, hour)
		h.expectLogged("msg=failed", 1)
		if got := h.report().Subjects; got.Ready != 1 || got.Waiting != 1 || got.Failed != 1 {
			h.t.Errorf("the subjects are %+v", got)
		}
	})

	inVirtualTime(t, "a retry backs off to five minutes, and a success resets that", func(h *harness) {
		h.start(onWidgets + "\n  readyCondition: Ready" + noting)
		h.put(widgets, "a", "spec: {then: retry}")
		h.advance(hour)
		runs := h.times("a")
		if h.expectBackoff(runs, 250*time.Millisecond); len(runs) < 20 {
			h.t.Errorf("it ran %d times", len(runs))
		}
		h.expectLogged("msg=failed", 1)
		h.put(widgets, "a", "spec: {then: finish}")
		h.expectLogged("msg=reconciled", 1)
		h.advance(hour)
		before := len(h.times("a"))
		h.put(widgets, "a", "spec: {then: retry}")
		h.advance(second)
		if runs = h.times("a")[before:]; len(runs) != 3 {
			h.t.Errorf("after the success it ran at %v", runs)
		}
	})

	inVirtualTime(t, "a panic is retried", func(h *harness) {
		h.start(onWidgets + noting)
		h.put(widgets, "a", "spec: {then: panic}")
		h.advance(second)
		if h.expectLogged("msg=panicked", 1); len(h.times("a")) != 3 {
			h.t.Errorf("it ran at %v", h.times("a"))
		}
	})

	inVirtualTime(t, "a resync counts from the last run", func(h *harness) {
		h.start(strings.Replace(onWidgets, "Widget", "Widget, resync: 10m", 1) + noting)
		h.put(widgets, "a", "spec: {}")
		h.advance(15 * minute)
		h.put(widgets, "a", "spec: {size: 2}")
		h.advance(15 * minute)
		h.expectRuns("a", 0, 10*minute, 15*minute, 25*minute)
	})

	inVirtualTime(t, "what a run read wakes it, until a run no longer reads it", func(h *harness) {
		h.start(onWidgets + `
	steps:
		- {if: '${{ self.spec.reads }}', uses: get-object, with: {apiVersion: v1, kind: ConfigMap, name: input, optional: true}}
		- {uses: note, with: {text: a}}`)
		h.put(widgets, "a", "spec: {reads: true}")
		for _, name := range []string{"input", "other"} {
			h.advance(minute)
			h.put(configMaps, name, "data: {size: '1'}")
		}
		h.advance(minute)
		h.put(widgets, "a", "spec: {reads: false}")
		h.advance(minute)
		h.put(configMaps, "input", "data: {size: '2'}")
		h.expectRuns("a", 0, minute, 3*minute)
	})

	inVirtualTime(t, "a paused subject starts nothing", func(h *harness) {
		h.start(onWidgets + noting)
		h.put(widgets, "a", "metadata: {annotations: {flowd.dev/paused: 'true'}}")
		if h.advance(minute); h.report().Subjects.Paused != 1 {
			h.t.Errorf("the subjects are %+v", h.report().Subjects)
		}
		h.put(widgets, "a", "metadata: {annotations: {flowd.dev/paused: null}}")
		h.expectRuns("a", minute)
	})

	inVirtualTime(t, "a coalesced watch runs for the events that it names", func(h *harness) {
		h.start(`
	triggers: [{watch: {apiVersion: example.com/v1, kind: Widget, coalesce: true, events: [create, delete]}}]
	steps: [{uses: note, with: {text: all}}]`)
		for _, fields := range []string{"spec: {}", "spec: {size: 2}"} {
			h.advance(minute)
			h.put(widgets, "a", fields)
		}
		h.advance(minute)
		h.delete(widgets, "a")
		h.expectRuns("all", 0, minute, 3*minute)
	})
}

func TestDebounce(t *testing.T) {
	debounced := strings.Replace(onWidgets, "Widget", "Widget, debounce: 5s", 1) + noting
	change := func(h *harness, times int) {
		for i := range times {
			h.advance(4 * second)
			h.put(widgets, "a", "spec: {size: "+strings.Repeat("x", i+1)+"}")
		}
	}
	inVirtualTime(t, "the first run is at once, and later ones wait for a pause", func(h *harness) {
		h.start(debounced)
		h.put(widgets, "a", "spec: {}")
		change(h, 3)
		h.advance(hour)
		h.expectRuns("a", 0, 17*second)
	})
	inVirtualTime(t, "changes that never pause put a run off ten times as long", func(h *harness) {
		h.start(debounced)
		h.put(widgets, "a", "spec: {}")
		change(h, 14)
		h.expectRuns("a", 0, 54*second)
	})
}

func TestConflictsAreQuietUntilThereAreTen(t *testing.T) {
	inVirtualTime(t, "", func(h *harness) {
		h.start(onWidgets + `
	steps: [{uses: note, with: {text: a}}, {uses: set-status, with: {fields: {seen: true}}}]`)
		h.setRefusal(func(r *http.Request) (status int) {
			if strings.HasSuffix(r.URL.Path, "/status") {
				status = http.StatusConflict
			}
			return status
		})
		h.put(widgets, "a", "spec: {}")
		h.advance(15 * second)
		h.expectBackoff(h.times("a"), 20*time.Millisecond)
		h.expectLogged("msg=failed", 0)
		h.advance(6 * second)
		h.expectLogged("msg=failed", 1)
	})
}

func TestOutsideCalls(t *testing.T) {
	const calling = onWidgets + `
	steps:
		- {id: call, uses: slow}
		- {uses: set-status, with: {fields: {answer: '${{ steps.call }}'}}}
		- {uses: note, with: {text: 'answer ${{ steps.call }}'}}`
	inVirtualTime(t, "the run's own write does not call again", func(h *harness) {
		h.start(calling)
		h.put(widgets, "a", "spec: {}")
		h.advance(hour)
		h.expectRuns("call", 0)
		h.expectRuns("answer 0s", minute)
	})
	inVirtualTime(t, "a change during a call has it made again afterwards", func(h *harness) {
		h.start(calling)
		h.put(widgets, "a", "spec: {}")
		h.advance(second)
		h.put(widgets, "a", "spec: {size: 2}")
		h.advance(hour)
		h.expectRuns("call", 0, minute)
		h.expectRuns("answer 1m0s", 2*minute)
	})
}

func TestAWriteLoopIsSlowedToOneRunAMinute(t *testing.T) {
	inVirtualTime(t, "", func(h *harness) {
		h.start(onWidgets + `
	steps:
		- {uses: note, with: {text: a}}
		- {uses: set-status, with: {fields: {runs: '${{ (self.status.runs ?? 0) + 1 }}'}}}`)
		h.put(widgets, "a", "spec: {}")
		h.advance(10 * minute)
		runs := slices.Compact(h.times("a"))
		if len(runs) < 8 || runs[1]-runs[0] != second || runs[len(runs)-1]-runs[len(runs)-2] != minute {
			h.t.Errorf("it ran at %v", runs)
		}
		if stuck := h.report().Stuck; len(stuck) != 1 || stuck[0].Reason != "WriteLoop" {
			h.t.Errorf("the status has %+v", stuck)
		}
	})
}
