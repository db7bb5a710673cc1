package loopguard

import (
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

type noReads struct{}

func (noReads) EachSeen(func(string, *kube.Object)) {}

func TestGuardAllocatesOnlyForABusySubject(t *testing.T) {
	now, written := time.Unix(1e9, 0), &kube.Object{}
	s := Begin(&Guard{}, func() time.Time { return now }, false, noReads{})
	reconciles := func(count int) {
		for range count {
			s.triedWrite = false
			_, _ = s.Check()
			_, _ = s.Watch(Write{}, func() (*kube.Object, error) { return written, nil }, nil)
			s.Judge(outcome.Finished, false)
		}
	}
	if allocs := testing.AllocsPerRun(100, func() {
		reconciles(busyRuns - 1)
		now = now.Add(roundGap + time.Second)
	}); allocs > 0 {
		t.Errorf("short bursts of writes take %.0f allocations each", allocs)
	}
	if reconciles(busyRuns); s.guard.suspicion == nil {
		t.Error("a busy subject is not followed")
	}
	now = now.Add(calm)
	if reconciles(1); s.guard.suspicion != nil {
		t.Error("a subject that has calmed down is still followed")
	}
}
