package cli_test

import (
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"
)

const (
	timerSubjects = 10_000
	// timersAllowedMiB is what the timers may add to the peak resident memory.
	timersAllowedMiB = 50
	// idleWindow is how long flowd is left alone while its requests are counted.
	idleWindow = time.Minute
)

const withoutTimers = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: widgets}
spec:
  steps:
    - let: {colour: "${{ self.spec.colour }}"}
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
`

// 29 February keeps the slot out of the run.
const withTimers = withoutTimers + `
    - cron: {schedule: 30 2 29 2 *, timeZone: Europe/Berlin}
      steps:
        - uses: set-status
          with:
            fields: {lastTick: "${{ tick.time }}"}
`

// An idling is what one run of flowd cost.
type idling struct {
	peakMiB float64
	// starting are the requests until every subject had been seen to, and idle those in the window after that.
	starting, idle []request
}

// idle runs flowd until it has reconciled every subject, which comes after setting its timer, and then for idleWindow.
func (w workload) idle() idling {
	before := len(w.requests())
	p := w.run("--verbose")
	// In stages, so that patience bounds a stall and not the whole start.
	for n := timerSubjects / 10; n <= timerSubjects; n += timerSubjects / 10 {
		p.awaitLog(`reconciled .*Widget`, n)
	}
	// The audit log may lag behind a reply, but not by the whole window. So a request's own time tells.
	rested := time.Now()
	time.Sleep(idleWindow) //nolint:forbidigo // The wait is the measurement, and a real binary has no clock to move.
	status := read(w.t, fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(status)[1])
	check(w.t, err)

	cost := idling{peakMiB: float64(kib) / 1024}
	for _, r := range w.requestsOf(p, before, w.widgets) {
		if r.RequestReceivedTimestamp.Before(rested) {
			cost.starting = append(cost.starting, r)
		} else {
			cost.idle = append(cost.idle, r)
		}
	}
	return cost
}

// BenchmarkIdleTimers compares subjects that each have a timer, new or read back, with the same subjects and no cron.
func BenchmarkIdleTimers(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is measured only on Linux")
	}
	for b.Loop() {
		w := newWorkload(b, withoutTimers)
		inParallel(b, timerSubjects, w.addWidget)
		plain := w.idle()
		b.Logf("no cron: peak RSS %.0f MiB; to start %v; idle %v", plain.peakMiB, tally(plain.starting), tally(plain.idle))

		write(b, w.dir+"/workflow.yaml", withTimers)
		for _, run := range []struct {
			name string
			// writes are of each timer's start, and two of the workflow's own state: its new text, and that there is
			// progress.
			writes int
		}{{"first", timerSubjects + 2}, {"restart", 0}} {
			cost := w.idle()
			starting, extra := tally(cost.starting), cost.peakMiB-plain.peakMiB
			b.Logf("%s: peak RSS %.0f MiB; to start %v; idle %v", run.name, cost.peakMiB, starting, tally(cost.idle))
			b.ReportMetric(extra, run.name+"-extra-MiB")
			b.ReportMetric(float64(len(cost.idle)), run.name+"-idle-requests")
			if extra >= timersAllowedMiB {
				b.Errorf("%s: the timers take %.1f MiB, want under %d", run.name, extra, timersAllowedMiB)
			}
			if len(cost.idle) > 0 {
				b.Errorf("%s: %d requests while idle, want none", run.name, len(cost.idle))
			}
			if starting["patch secrets"] != run.writes {
				b.Errorf("%s: %d writes of state, want %d", run.name, starting["patch secrets"], run.writes)
			}
		}
		w.Stop()
	}
	b.ReportMetric(0, "ns/op")
}
