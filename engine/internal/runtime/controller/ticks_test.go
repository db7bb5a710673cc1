package controller_test

import (
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

const hourly = `
	triggers:
		- watch: {apiVersion: example.com/v1, kind: Widget}
		- cron: {every: 1h}
			steps: [{uses: note, with: {text: tick, then: '${{ self.spec.then ?? omit }}'}}]
	steps: [{uses: note, with: {text: reconcile}}]`

func TestTicks(t *testing.T) {
	inVirtualTime(t, "a tick causes no reconcile", func(h *harness) {
		h.start(hourly)
		h.put(widgets, "a", "spec: {}")
		h.advance(150 * minute)
		h.expectRuns("tick", hour, 2*hour)
		h.expectRuns("reconcile", 0)
		if report := h.report(); !report.LastTick.Equal(h.began.Add(2*hour)) || !report.NextTick.Equal(h.began.Add(3*hour)) {
			h.t.Errorf("the last tick is %v, and the next %v", report.LastTick, report.NextTick)
		}
	})

	inVirtualTime(t, "a reconcile does not cut a tick's back-off short", func(h *harness) {
		h.start(hourly)
		h.put(widgets, "a", "spec: {then: retry}")
		h.advance(hour + 10*second)
		h.put(widgets, "a", "spec: {size: 2}")
		h.advance(minute)
		h.expectRuns("reconcile", 0, hour+10*second)
		if h.expectBackoff(h.times("tick"), 250*time.Millisecond); len(h.times("tick")) < 8 {
			h.t.Errorf("the tick ran at %v", h.times("tick"))
		}
	})

	inVirtualTime(t, "slots that were missed while flowd was down make one tick", func(h *harness) {
		h.start(hourly)
		h.put(widgets, "a", "spec: {}")
		h.stop()
		h.advance(210 * minute)
		h.start(hourly)
		h.advance(hour)
		h.expectRuns("tick", 210*minute, 4*hour)
	})

	inVirtualTime(t, "a request makes a tick at once, and is answered", func(h *harness) {
		h.start(hourly)
		h.put(widgets, "a", "spec: {}")
		h.put(widgets, "paused", "metadata: {annotations: {flowd.dev/paused: 'true'}}")
		h.advance(minute)
		state := h.get(kube.Secrets, stateSecret)
		_, err := h.engine.Cache().Patch(h.t.Context(), statesecret.RequestPatch(state.Key, "", "now", &statesecret.Request{}))
		h.check(err)
		h.advance(0)
		h.expectRuns("tick", minute)
		if fired, answered := statesecret.RequestsOn(h.get(kube.Secrets, stateSecret))["now"].Answer(); fired != 1 || !answered {
			h.t.Errorf("%d fired, and the request is answered: %t", fired, answered)
		}
	})
}
