package lease

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// A Held is the Lease of a shard whose holder is alive.
type Held struct {
	Key   kube.Key
	Group string
	// Shards is how many the group has.
	Shards int
}

// Alive returns the Leases that are held in a namespace, or in all if that is empty. It is for a command that looks
// once, and is no lock. A holder that seems by its own clock to have stopped renewing gets time to show otherwise.
func Alive(ctx context.Context, client *kube.Client, namespace string) ([]Held, error) {
	first, err := listByUID(ctx, client, namespace)
	if err != nil {
		return nil, err
	}
	alive := map[string]bool{}
	doubted := false
	for uid, lease := range first {
		if lease.heartbeat == "" && !isDead(lease.holder) {
			renewed, _ := time.Parse(time.RFC3339, value.String(lease.Content(), "spec", "renewTime")) // Zero is long ago.
			alive[uid] = time.Since(renewed).Abs() < renewal+requestTimeout
			doubted = doubted || !alive[uid]
		}
	}
	if doubted {
		if err := confirm(ctx, client, namespace, first, alive); err != nil {
			return nil, err
		}
	}
	var held []Held
	for uid, lease := range first {
		if lease.group != heartbeats && !lease.isReplica && (alive[uid] || alive[lease.heartbeatUID]) {
			held = append(held, Held{Key: lease.Key, Group: lease.group, Shards: lease.shards})
		}
	}
	slices.SortFunc(held, func(a, b Held) int { return a.Key.Compare(b.Key) })
	return held, nil
}

// confirm waits for a renewal, and marks the Leases that have had one as alive.
func confirm(ctx context.Context, client *kube.Client, namespace string, first map[string]sighting, alive map[string]bool) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(renewal + time.Second):
	}
	second, err := listByUID(ctx, client, namespace)
	for uid, lease := range second {
		if before, known := first[uid]; known && before.Version != lease.Version {
			alive[uid] = true
		}
	}
	return err
}

func listByUID(ctx context.Context, client *kube.Client, namespace string) (map[string]sighting, error) {
	list, err := client.List(ctx, kube.Leases, namespace, metav1.ListOptions{LabelSelector: groupLabel})
	leases := map[string]sighting{}
	for _, o := range list.Objects {
		leases[o.UID] = sightingOf(o)
	}
	return leases, err
}
