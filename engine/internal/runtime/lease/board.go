package lease

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
)

// Releases that run side by side in an upgrade must agree on these.
const (
	groupLabel = "flowd.dev/lease-for"
	// shardsAnnotation is the number of shards that the holder divides the work into.
	shardsAnnotation = "flowd.dev/shards"
	// replicaAnnotation marks a Lease that holds no shard, and only says that its holder is there to take some.
	replicaAnnotation = "flowd.dev/replica"
	manager           = kube.ManagerPrefix + "lease"
)

// A sighting is a version of a Lease, and when this process first saw it. Other machines' clocks are never used.
type sighting struct {
	*kube.Object
	at time.Time
}

func (s sighting) holder() string  { return value.String(s.Content(), "spec", "holderIdentity") }
func (s sighting) group() string   { return s.Labels().Get(groupLabel) }
func (s sighting) isReplica() bool { return s.Annotation(replicaAnnotation) != "" }

func (s sighting) shards() int {
	count, _ := strconv.Atoi(s.Annotation(shardsAnnotation)) // Zero matches no replica's number.
	return count
}

func (s sighting) expired() bool {
	seconds, _ := value.At(s.Content(), "spec", "leaseDurationSeconds").(int64)
	return time.Since(s.at) > max(time.Duration(seconds)*time.Second, duration)
}

// A board is all of flowd's Leases in a namespace. One is held while it exists: creating it takes it, and every
// other write names the version that it replaces.
type board struct {
	cache             *cache.Cache
	namespace, holder string
	feed              *cache.Feed

	mu     sync.Mutex
	seen   map[string]sighting
	health error
}

func (b *board) follow(changed func()) {
	b.seen, b.health = map[string]sighting{}, outcome.ErrSyncing
	ours, _ := labels.Parse(groupLabel) // It is a valid key.
	b.feed = b.cache.Follow(kube.Leases.GroupVersionKind, b.namespace, ours, cache.Handler{
		Changed: func(before, after *kube.Object) {
			b.mu.Lock()
			defer b.mu.Unlock()
			if after == nil {
				delete(b.seen, before.Key.Name)
			} else {
				b.seen[after.Key.Name] = sighting{after, time.Now()}
			}
			changed()
		},
		Health: func(err error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.health = err
			changed()
		},
	})
}

// look returns the Leases by name. With an error, the watch is not working and they may be out of date.
func (b *board) look() (map[string]sighting, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.seen), b.health
}

// write renews one of this process's Leases. If over is nil, it creates the Lease.
func (b *board) write(name string, g *Group, isReplica bool, over *kube.Object) error {
	now := time.Now().UTC().Format(metav1.RFC3339Micro)
	annotations := map[string]any{shardsAnnotation: strconv.Itoa(g.shards)}
	if isReplica {
		annotations[replicaAnnotation] = "true"
	}
	metadata := map[string]any{
		"namespace": b.namespace, "name": name, "resourceVersion": kube.CreateOnly,
		"labels": map[string]any{groupLabel: g.name}, "annotations": annotations,
	}
	spec := map[string]any{"holderIdentity": b.holder, "leaseDurationSeconds": int(duration.Seconds()), "acquireTime": now, "renewTime": now}
	if over != nil {
		metadata["uid"], metadata["resourceVersion"], spec["acquireTime"] = over.UID, over.Version, value.String(over.Content(), "spec", "acquireTime")
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	_, err := b.cache.Patch(ctx, kube.Patch{Resource: kube.Leases, Key: kube.Leases.Key(b.namespace, name), Manager: manager, Apply: true, Body: map[string]any{
		"apiVersion": kube.Leases.GroupVersion().String(), "kind": kube.Leases.Kind, "metadata": metadata, "spec": spec,
	}})
	return err
}

func (b *board) remove(lease sighting) error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return b.cache.Delete(ctx, kube.Leases, lease.Object)
}

// contested asks the server whether a replica that uses another number of shards holds one. If two such replicas have
// each just taken a shard, at least one of them finds the other's Lease.
func (b *board) contested(g *Group) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	list, err := b.cache.Client().List(ctx, kube.Leases, b.namespace, metav1.ListOptions{LabelSelector: groupLabel + "=" + g.name})
	if err != nil {
		return true, err
	}
	return slices.ContainsFunc(list.Objects, func(o *kube.Object) bool {
		return g.dividesOtherwise(sighting{Object: o})
	}), nil
}

// HeldElsewhere finds a live Lease of a group in any other namespace, if the client may look.
// It goes by the holder's clock, so it can catch a mistake but is no lock.
func HeldElsewhere(ctx context.Context, client *kube.Client, namespace, group string) (kube.Key, bool) {
	// An error gives an empty list.
	list, _ := client.List(ctx, kube.Leases, "", metav1.ListOptions{LabelSelector: groupLabel + "=" + group})
	for _, o := range list.Objects {
		renewed, _ := time.Parse(time.RFC3339, value.String(o.Content(), "spec", "renewTime")) // Zero is long ago.
		if o.Key.Namespace != namespace && time.Since(renewed).Abs() < time.Minute {
			return o.Key, true
		}
	}
	return kube.Key{}, false
}
