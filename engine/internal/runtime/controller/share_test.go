package controller_test

import (
	"net/http"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/runtime/controller"
)

// crowdOut has an older run leave too little for a visit that needs a megabyte, and then need even what that began with.
func (h *harness) crowdOut(meanwhile func()) {
	const mostForOneRun = 30 << 20 / 8 * 7
	older := h.pool.Share("other", "w").Begin(h.t.Context(), mostForOneRun-400<<10)
	older.Pause()
	meanwhile()
	h.check(older.Take(250 << 10))
	older.End()
}

func TestLackOfRoom(t *testing.T) {
	inVirtualTime(t, "a where that makes room for others costs no tick", func(h *harness) {
		h.start(`
			triggers:
				- watch: {apiVersion: example.com/v1, kind: Widget, where: '${{ repeat("x", self.spec.size) != "" }}'}
				- cron: {every: 1h}
					steps: [{uses: note, with: {text: tick}}]
			steps: [{uses: note, with: {text: reconcile}}]`)
		h.put(widgets, "a", "spec: {size: 1000000}")
		h.crowdOut(func() {
			h.advance(hour)
			h.expectRuns("tick")
		})
		h.advance(minute)
		if ticks := h.times("tick"); len(ticks) != 1 {
			h.t.Errorf("the tick ran at %v", ticks)
		}
	})

	inVirtualTime(t, "a workflow that is going waits for progress that must be read again", func(h *harness) {
		const spec = `
			triggers:
				- watch: {apiVersion: example.com/v1, kind: Widget}
			steps:
				- id: o
					once: true
					steps:
						- let: {large: '${{ map(1..200, sha256(string(#) + self.metadata.name)) }}'}
						- {uses: note, with: {text: begun, then: retry}}
					finally: [{uses: note, with: {text: finally}}]`
		h.start(spec)
		h.put(widgets, "a", "spec: {}")
		h.stop()
		other := h.pool.Share("other", "w")
		h.check(other.Hold(func(error) {}).Resize(other.Room()))
		h.setRefusal(func(r *http.Request) int {
			if strings.Contains(r.URL.Path, "/secrets/flowd.default.w.") {
				return http.StatusServiceUnavailable
			}
			return 0
		})
		h.assign(spec, controller.Assignment{Retiring: true, Changed: func(bool) {}})
		if h.advance(second); h.running.Retired() {
			h.t.Error("it has retired without its finally")
		}
		h.setRefusal(nil)
		if h.advance(minute); !h.running.Retired() || len(h.times("finally")) != 1 {
			h.t.Errorf("retired: %t, and the finally ran at %v; the log is:\n%s", h.running.Retired(), h.times("finally"), &h.log)
		}
	})
}
