package inspect

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

func TestNextTryIsNeverPast(t *testing.T) {
	const second = time.Second
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name                    string
		reported, backoff, want time.Duration
	}{
		{"one that is to come stands", 3 * second, 4 * second, 3 * second},
		{"one that is over is followed by twice the pause", -3 * second, 4 * second, 5 * second},
		{"and so on", -5 * second, second, second},
		{"up to the longest pause", -3 * second, 4 * time.Minute, 297 * second},
		{"a wait that has ended is looked at now", -3 * second, 0, 0},
	} {
		stuck := workflowstatus.Stuck{NextTry: now.Add(c.reported), Backoff: metav1.Duration{Duration: c.backoff}}
		if got := nextTry(stuck, now).Sub(now); got != c.want {
			t.Errorf("%s: it is in %s, want %s", c.name, got, c.want)
		}
	}
	if got := nextTry(workflowstatus.Stuck{}, now); !got.IsZero() {
		t.Errorf("a run that waits for a change is tried at %s", got)
	}
}
