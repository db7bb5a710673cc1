package controller_test

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

const asking = onWidgets + `
	steps:
		- id: both
		  once: true
		  steps:
		    - {id: first, uses: slow, with: {changes: true}}
		    - {uses: note, with: {text: 'answer ${{ steps.first }}'}}
		    - {id: second, uses: slow, with: {changes: true}}`

func refuseProgress(r *http.Request) int {
	if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/secrets/flowd.default.w.") {
		return http.StatusInternalServerError
	}
	return 0
}

func TestARequestIsSentOnce(t *testing.T) {
	inFlight := func(h *harness) {
		h.start(asking)
		h.put(widgets, "a", "spec: {}")
		h.advance(second)
	}
	inVirtualTime(t, "a stop waits for the answer, and begins no other step", func(h *harness) {
		inFlight(h)
		if h.stop(); time.Since(h.began) != minute {
			h.t.Errorf("the stop ended after %s, and the answer takes a minute", time.Since(h.began))
		}
		h.advance(hour)
		h.start(asking)
		h.advance(hour)
		h.expectRuns("call", 0, hour+minute)
		h.expectRuns("answer 0s", hour+minute)
	})
	inVirtualTime(t, "an answer is kept while it cannot be stored", func(h *harness) {
		inFlight(h)
		h.setRefusal(refuseProgress)
		h.advance(10 * minute)
		h.setRefusal(nil)
		h.advance(hour)
		if calls := h.times("call"); len(calls) != 2 || calls[1] < 10*minute {
			h.t.Errorf("the two steps called at %v", calls)
		}
	})
	inVirtualTime(t, "a stop outlasts a short outage", func(h *harness) {
		inFlight(h)
		h.setRefusal(refuseProgress)
		time.AfterFunc(minute+5*second, func() { h.setRefusal(nil) })
		h.start(asking)
		h.advance(hour)
		if calls := h.times("call"); len(calls) != 2 || len(h.times("answer 0s")) == 0 {
			h.t.Errorf("the two steps called at %v", calls)
		}
	})
	inVirtualTime(t, "and ends in a long one, and says what is lost", func(h *harness) {
		inFlight(h)
		h.setRefusal(refuseProgress)
		if h.stop(); time.Since(h.began) > 2*minute {
			h.t.Errorf("the stop ended after %s", time.Since(h.began))
		}
		h.expectLogged("could not store an answer", 1)
	})
	inVirtualTime(t, "making room for others does not count as an outage", func(h *harness) {
		large := strings.Replace(asking, "changes: true", `changes: '${{ repeat("x", self.spec.size) != "" }}'`, 1)
		h.start(large)
		h.put(widgets, "a", "spec: {size: 1000000}")
		stopped := h.running.Stop()
		h.advance(second)
		for range 20 {
			h.crowdOut(func() { h.advance(minute) })
		}
		<-stopped
		h.start(large)
		h.advance(hour)
		if calls := h.times("call"); len(calls) != 2 || len(h.times("answer 0s")) == 0 {
			h.t.Errorf("the two steps called at %v", calls)
		}
	})
	inVirtualTime(t, "a timeout still ends the wait", func(h *harness) {
		h.start(strings.Replace(asking, "once: true", "once: true\n\t\t  timeout: 20s", 1))
		h.put(widgets, "a", "spec: {}")
		if h.stop(); time.Since(h.began) != 20*second {
			h.t.Errorf("the stop ended after %s", time.Since(h.began))
		}
		h.expectLogged("reason=TimedOut", 1)
	})
}

func TestNoRequestOfAReconcileIsOvertaken(t *testing.T) {
	const putting = onWidgets + `
	steps: [{uses: slow, with: {changes: true, body: '${{ self.spec.body }}'}}]
	teardown: [{uses: note, with: {text: teardown}}]`
	inFlight := func(h *harness) {
		h.start(putting)
		h.put(widgets, "a", "spec: {body: old}")
		h.advance(second)
	}
	inVirtualTime(t, "by a teardown after a stop", func(h *harness) {
		inFlight(h)
		h.stop()
		h.delete(widgets, "a")
		h.start(putting)
		h.advance(hour)
		h.expectRuns("teardown", minute)
	})
	inVirtualTime(t, "by the request for a changed subject", func(h *harness) {
		inFlight(h)
		h.put(widgets, "a", "spec: {body: new}")
		h.advance(90 * second)
		h.expectRuns("call", 0, minute)
	})
	inVirtualTime(t, "by that for a subject which had no use for it meanwhile", func(h *harness) {
		h.start(strings.Replace(putting, "{uses: slow", `{if: '${{ self.spec.body != "" }}', uses: slow`, 1))
		h.put(widgets, "a", "spec: {body: old}")
		h.put(widgets, "a", `spec: {body: ""}`)
		h.put(widgets, "a", "spec: {body: new}")
		h.advance(90 * second)
		h.expectRuns("call", 0, minute)
	})
	noTeardown, _, _ := strings.Cut(putting, "\n\tteardown:")
	for name, pause := range map[string]time.Duration{"at once": 0, "after the old one has gone": second} {
		inVirtualTime(t, "by that for a namesake which comes "+name, func(h *harness) {
			h.start(noTeardown)
			h.put(widgets, "a", "spec: {body: old}")
			h.delete(widgets, "a")
			h.advance(pause)
			h.put(widgets, "a", "spec: {body: new}")
			h.advance(90 * second)
			h.expectRuns("call", 0, minute)
		})
	}
	inVirtualTime(t, "and nothing is owed to a subject that has gone", func(h *harness) {
		h.start(noTeardown)
		h.put(widgets, "a", "spec: {body: old}")
		h.delete(widgets, "a")
		h.advance(hour)
		h.stop()
		h.expectLogged("waiting for the answers", 0)
	})
	inVirtualTime(t, "but a stop does not wait for one that only reads", func(h *harness) {
		h.start(strings.Replace(putting, "changes: true", "changes: false", 1))
		h.put(widgets, "a", "spec: {body: old}")
		if h.stop(); time.Since(h.began) != 0 {
			h.t.Errorf("the stop ended after %s", time.Since(h.began))
		}
	})
}
