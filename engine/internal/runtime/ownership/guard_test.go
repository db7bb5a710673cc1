package ownership

import (
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

func TestGuardAllocatesOnlyForABusySubject(t *testing.T) {
	now, written := time.Unix(1e9, 0), &kube.Object{}
	s := Open(Config{Now: func() time.Time { return now }}).Begin(Run{Memory: &Memory{}, Guard: &LoopGuard{}})
	reconciles := func(count int) {
		for range count {
			s.triedWrite = false
			_, _ = s.WriteLoop()
			_, _ = s.write(t.Context(), kube.Resource{}, kube.Key{}, nil, func() (*kube.Object, error) { return written, nil })
			s.Judge(outcome.Finished, false)
		}
	}
	if allocs := testing.AllocsPerRun(100, func() {
		reconciles(busyRuns - 1)
		now = now.Add(roundGap + time.Second)
	}); allocs > 0 {
		t.Errorf("short bursts of writes take %.0f allocations each", allocs)
	}
	if reconciles(busyRuns); s.run.Guard.suspicion == nil {
		t.Error("a busy subject is not followed")
	}
	now = now.Add(calm)
	if reconciles(1); s.run.Guard.suspicion != nil {
		t.Error("a subject that has calmed down is still followed")
	}
}
