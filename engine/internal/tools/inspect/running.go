package inspect

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/runtime/replica"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const notRunningReason = "NotRunning"

// heldLeases are those of one namespace, or why they cannot be read.
type heldLeases struct {
	held []lease.Held
	err  error
}

// checkRunning marks a workflow that no flowd runs, as what was last reported of it may no longer hold. It reports
// whether the Leases could tell. They cannot if flowd takes none, or the user may not read them.
func (i *Inspector) checkRunning(ctx context.Context, id mark.Workflow, leaseNamespace string, w *Workflow) (known bool) {
	if leaseNamespace == "" {
		return false
	}
	leases, looked := i.leases[leaseNamespace]
	if !looked {
		leases.held, leases.err = lease.Alive(ctx, i.Client, leaseNamespace)
		i.leases = lo.Assign(i.leases, map[string]heldLeases{leaseNamespace: leases})
	}
	if leases.err != nil {
		return false
	}
	group := id.LabelValue()
	if w.From == fromResource {
		group = replica.ResourceGroup
	}
	const stale = "; what follows is what was last reported"
	switch held := lo.Filter(leases.held, func(h lease.Held, _ int) bool { return h.Group == group }); {
	case len(held) == 0:
		w.Message = "no flowd runs this workflow" + stale
	case len(held) < held[0].Shards:
		w.Message = fmt.Sprintf("no flowd runs %d of its %d shards%s", held[0].Shards-len(held), held[0].Shards, stale)
	default:
		return true
	}
	w.Ready, w.Reason, w.Subjects.Ready, w.NextTick = metav1.ConditionUnknown, notRunningReason, 0, time.Time{}
	return true
}

// nextTry returns when a run that is stuck is next tried. A report is up to some seconds old, so the try that it names
// may be over. If that has failed like the others, the back-off says when the next one is.
func nextTry(stuck workflowstatus.Stuck, now time.Time) time.Time {
	next, pause := stuck.NextTry, stuck.Backoff.Duration
	for ; pause > 0 && !next.IsZero() && next.Before(now) && now.Sub(next) < time.Hour; pause = taskstate.BackoffAfter(pause) {
		next = next.Add(taskstate.BackoffAfter(pause))
	}
	return notBefore(next, now)
}

// notBefore moves a time that is overdue up to the present. The zero time stays.
func notBefore(t, now time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return lo.Latest(t, now).Add(time.Second - 1).Truncate(time.Second).UTC()
}
