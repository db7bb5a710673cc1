package script

import (
	"slices"
	"testing"

	"flowd.dev/flowd/engine/internal/testkit/crash"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
)

func TestOnlyTheSecondRunOfACrashTestAvoidsSandboxes(t *testing.T) {
	var run *CrashRun
	var taken []*sandbox.Sandbox
	for _, plan := range []crash.Plan{{}, {Restarts: true}, {Kills: []crash.Point{{}}}} {
		s := &session{flowd: &runner{}, clusters: &clusters{}}
		run = NewCrashRun(plan, run)
		run.join(s)
		if !plan.Restarts {
			taken = nil
		}
		if !slices.Equal(s.clusters.avoid, taken) {
			t.Errorf("the run with the plan %+v avoids %v, want %v", plan, s.clusters.avoid, taken)
		}
		taken = []*sandbox.Sandbox{{}, {}}
		s.clusters.taken = taken
	}
}
