package workflowstatus

import (
	"slices"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
)

func TestAWarningStaysWhileAnyShardHasIt(t *testing.T) {
	common, own := Warning{Message: "deprecated"}, Warning{Message: "unsafe", About: "Pod shop/a"}
	var status Status
	for i, step := range []struct {
		shard          int
		reported, want []Warning
	}{
		{0, []Warning{common, own}, []Warning{common, own}},
		{1, []Warning{common}, []Warning{common, own}},
		{0, nil, []Warning{common}},
		{1, nil, nil},
	} {
		report := Report{Part: Part{Warnings: step.reported}}
		status = status.With(mark.Workflow{Name: "w"}, shard.Shard{Index: step.shard, Count: 2}, report, time.Time{})
		if !slices.Equal(status.Warnings, step.want) {
			t.Errorf("after report %d the status has %v, want %v", i, status.Warnings, step.want)
		}
	}
}
