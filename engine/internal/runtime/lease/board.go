package lease

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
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
	// heartbeats is the value of that label on the Lease that each process renews.
	heartbeats = "process"
	// shardsAnnotation is the number of shards that the holder divides the work into.
	shardsAnnotation = "flowd.dev/shards"
	// replicaAnnotation marks a Lease that holds no shard, and only says that its holder is there to take some.
	replicaAnnotation = "flowd.dev/replica"
	// heartbeatAnnotation is NAME/UID of the heartbeat that keeps a Lease alive. A restore would drop an owner reference.
	heartbeatAnnotation = "flowd.dev/heartbeat"
	manager             = kube.ManagerPrefix + "lease"
)

// A sighting is a version of a Lease, and when this process first saw it. Other machines' clocks are never used.
type sighting struct {
	*kube.Object
	at            time.Time
	holder, group string
	// shards is zero if the Lease does not say, which matches no replica's number.
	shards    int
	isReplica bool
	// heartbeat and heartbeatUID name the Lease that keeps this one alive. They are empty if it is renewed itself.
	heartbeat, heartbeatUID string
	duration                time.Duration
}

func sightingOf(o *kube.Object) sighting {
	content := o.Content()
	seconds, _ := value.At(content, "spec", "leaseDurationSeconds").(int64)
	s := sighting{
		Object: o, at: time.Now(), holder: value.String(content, "spec", "holderIdentity"), group: o.Labels().Get(groupLabel),
		isReplica: o.Annotation(replicaAnnotation) != "", duration: max(time.Duration(seconds)*time.Second, duration),
	}
	s.shards, _ = strconv.Atoi(o.Annotation(shardsAnnotation))
	s.heartbeat, s.heartbeatUID, _ = strings.Cut(o.Annotation(heartbeatAnnotation), "/")
	return s
}

func (s sighting) expired() bool { return time.Since(s.at) > s.duration }

// A board is all of flowd's Leases in a namespace. One is held while it exists: creating it takes it, and every
// other write names the version that it replaces.
type board struct {
	cache             *cache.Cache
	namespace, holder string
	feed              *cache.Feed

	mu sync.Mutex
	// groups holds the Leases by group and name, and renewed those of them that no heartbeat keeps alive.
	groups  map[string]map[string]sighting
	renewed map[string]sighting
	health  error
}

// follow calls changed for all but the renewal of a Lease.
func (b *board) follow(changed func()) {
	b.groups, b.renewed, b.health = map[string]map[string]sighting{}, map[string]sighting{}, outcome.ErrSyncing
	ours, _ := labels.Parse(groupLabel) // It is a valid key.
	b.feed = b.cache.Follow(kube.Leases.GroupVersionKind, b.namespace, ours, cache.Handler{
		Changed: func(before, after *kube.Object) {
			if b.note(before, after) {
				changed()
			}
		},
		Health: func(err error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.health = err
			changed()
		},
	})
}

func (b *board) note(before, after *kube.Object) (isNews bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var earlier sighting
	if before != nil {
		name, group := before.Key.Name, before.Labels().Get(groupLabel)
		earlier = b.groups[group][name]
		delete(b.renewed, name)
		if delete(b.groups[group], name); len(b.groups[group]) == 0 {
			delete(b.groups, group)
		}
	}
	if after == nil {
		return true
	}
	seen := sightingOf(after)
	if b.groups[seen.group] == nil {
		b.groups[seen.group] = map[string]sighting{}
	}
	if b.groups[seen.group][after.Key.Name] = seen; seen.heartbeat == "" {
		b.renewed[after.Key.Name] = seen
	}
	return earlier.Object == nil || earlier.UID != seen.UID || earlier.holder != seen.holder
}

// watching returns an error while the watch is not working, and the Leases may be out of date.
func (b *board) watching() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.health
}

// of returns the Leases of a group by name.
func (b *board) of(group string) map[string]sighting {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.groups[group])
}

func (b *board) all() (leases []sighting) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, group := range b.groups {
		leases = slices.AppendSeq(leases, maps.Values(group))
	}
	return leases
}

// allRenewed returns the Leases that run out unless they are renewed.
func (b *board) allRenewed() []sighting {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.renewed))
}

// claim creates a Lease that lasts for as long as a heartbeat does. A release that knows no heartbeats never finds it
// expired. It does remove an expired heartbeat, and the garbage collector then removes this.
func (b *board) claim(name string, g *Group, isReplica bool, heartbeat *kube.Object) error {
	annotations := map[string]any{shardsAnnotation: strconv.Itoa(g.shards), heartbeatAnnotation: heartbeat.Key.Name + "/" + heartbeat.UID}
	if isReplica {
		annotations[replicaAnnotation] = "true"
	}
	owner := map[string]any{"apiVersion": heartbeat.APIVersion, "kind": kube.Leases.Kind, "name": heartbeat.Key.Name, "uid": heartbeat.UID}
	metadata := map[string]any{"annotations": annotations, "ownerReferences": []any{owner}}
	_, err := b.write(name, g.name, math.MaxInt32, metadata, nil)
	return err
}

// write renews one of this process's Leases. If over is nil, it creates the Lease.
func (b *board) write(name, group string, seconds int, metadata map[string]any, over *kube.Object) (*kube.Object, error) {
	now := time.Now().UTC().Format(metav1.RFC3339Micro)
	maps.Copy(metadata, map[string]any{
		"namespace": b.namespace, "name": name, "resourceVersion": kube.CreateOnly, "labels": map[string]any{groupLabel: group},
	})
	spec := map[string]any{"holderIdentity": b.holder, "leaseDurationSeconds": seconds, "acquireTime": now, "renewTime": now}
	if over != nil {
		metadata["uid"], metadata["resourceVersion"], spec["acquireTime"] = over.UID, over.Version, value.String(over.Content(), "spec", "acquireTime")
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return b.cache.Patch(ctx, kube.Patch{Resource: kube.Leases, Key: kube.Leases.Key(b.namespace, name), Manager: manager, Apply: true, Body: map[string]any{
		"apiVersion": kube.Leases.GroupVersion().String(), "kind": kube.Leases.Kind, "metadata": metadata, "spec": spec,
	}})
}

// get asks the server. The result is nil if there is no such Lease.
func (b *board) get(name string) (*kube.Object, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return b.cache.Client().Get(ctx, kube.Leases, kube.Leases.Key(b.namespace, name))
}

func (b *board) remove(lease *kube.Object) error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return b.cache.Delete(ctx, kube.Leases, lease)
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
	return slices.ContainsFunc(list.Objects, func(o *kube.Object) bool { return g.dividesOtherwise(sightingOf(o)) }), nil
}
