package controller

import (
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
)

// Upkeep may still be running when its workflow is stopped, and the subjects that it finds then are not queued.
func TestStoppedQueueVouchesForNobody(t *testing.T) {
	q := &queue{mine: func(kube.Key) bool { return true }, queued: func(int) {}, entries: map[kube.Key]*entry{}}
	q.stop()
	q.add(kube.Key{Kind: "Widget", Name: "late"}, news{})
	q.callRoll()
	if answered, vetted := q.roll(); answered || vetted {
		t.Errorf("all have answered: %t, and are vetted: %t", answered, vetted)
	}
}
