package ownership

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// marked picks the objects of all workflows, so that they share one watch for each kind.
var marked, _ = labels.Parse(mark.Label)

// An owned object carries a mark of this workflow that has not been released.
type owned struct {
	*kube.Object
	mark mark.Mark
}

// The inventory knows what each subject owns, from the marks in the cache.
type inventory struct {
	config *Config

	// following is taken before the cache's lock, and indexing after it.
	following sync.Mutex
	feeds     map[statesecret.Kind]*cache.Feed
	applied   map[statesecret.Kind]bool

	indexing  sync.Mutex
	bySubject map[kube.Key]holdings
	// census counts all owned objects, and elsewhere each subject's share of those in other clusters.
	census    map[schema.GroupKind]int
	elsewhere map[kube.Key]map[schema.GroupKind]int
	// unconfirmed are, by subject, the objects that a write with no clear answer may have made its own.
	unconfirmed map[kube.Key]map[kube.Key]kube.Resource
}

func (i *inventory) open(config *Config) {
	i.config, i.census = config, map[schema.GroupKind]int{}
	i.feeds, i.applied = map[statesecret.Kind]*cache.Feed{}, map[statesecret.Kind]bool{}
	i.bySubject, i.unconfirmed = map[kube.Key]holdings{}, map[kube.Key]map[kube.Key]kube.Resource{}
}

func (i *inventory) close() {
	i.following.Lock()
	defer i.following.Unlock()
	for _, feed := range i.feeds {
		feed.Close()
	}
}

func (i *inventory) follow(kind statesecret.Kind, toApply bool) *cache.Feed {
	i.following.Lock()
	defer i.following.Unlock()
	if toApply {
		i.applied[kind] = true
	}
	if i.feeds[kind] == nil {
		i.feeds[kind] = i.config.Cache.Follow(kind.GroupVersionKind(), kind.Namespace, marked, cache.Handler{
			Changed: i.changed,
			Health:  func(error) { i.config.HealthChanged() },
		})
	}
	return i.feeds[kind]
}

// record makes sure that a restart will look for objects of this kind. If there are some already, as found or
// its watch says, then the state was lost, and with it the knowledge of any edit since they were applied.
func (i *inventory) record(ctx context.Context, kind statesecret.Kind, found bool) error {
	if i.config.State.Sure() && slices.Contains(i.config.State.Record().Kinds, kind) {
		return nil
	}
	groupKind := kind.GroupVersionKind().GroupKind()
	i.indexing.Lock()
	found = found || i.census[groupKind] > 0
	i.indexing.Unlock()
	return i.config.State.Update(ctx, func(r *statesecret.Record) {
		if found && !r.Owns(groupKind) {
			r.Brake.Doubt(i.config.Shards)
		}
		statesecret.Add(&r.Kinds, kind)
	})
}

// recordRestored is record for a kind that may have no objects left, and need not even be served.
func (i *inventory) recordRestored(ctx context.Context, kind statesecret.Kind) error {
	if slices.Contains(i.config.State.Record().Kinds, kind) {
		return nil
	}
	if _, err := i.config.Cache.Client().Resolve(ctx, kind.GroupVersionKind()); kube.IsNotServed(err) {
		return nil
	}
	i.follow(kind, true)
	return i.record(ctx, kind, false)
}

// forgetKindsOf comes before the delete of a CRD, which takes all its objects. A kind that is recorded and not served
// would hold up every subject that leaves.
func (i *inventory) forgetKindsOf(ctx context.Context, crd *kube.Object) error {
	defined := schema.GroupKind{Group: value.String(crd.Content(), "spec", "group"), Kind: value.String(crd.Content(), "spec", "names", "kind")}
	return i.config.State.Update(kube.Bookkeeping(ctx), func(r *statesecret.Record) {
		r.Kinds = slices.DeleteFunc(r.Kinds, func(kind statesecret.Kind) bool { return kind.GroupVersionKind().GroupKind() == defined })
	})
}

func ownedBy(workflow mark.Workflow, o *kube.Object) (owned, bool) {
	if o == nil {
		return owned{}, false
	}
	m, ok := workflow.Owns(o)
	return owned{o, m}, ok
}

func (i *inventory) changed(before, after *kube.Object) {
	was, wasOurs := ownedBy(i.config.ID, before)
	is, isOurs := ownedBy(i.config.ID, after)
	// A step with `cluster` may name flowd's own.
	wasOurs, isOurs = wasOurs && !was.mark.Elsewhere, isOurs && !is.mark.Elsewhere
	i.indexing.Lock()
	if subject := was.mark.Subject.Key(); wasOurs {
		if _, found := i.bySubject[subject].find(was.Key); found {
			i.census[was.Key.GroupKind()]--
		}
		if i.bySubject[subject] = i.bySubject[subject].without(was.Key); len(i.bySubject[subject]) == 0 {
			delete(i.bySubject, subject)
		}
	}
	if subject := is.mark.Subject.Key(); isOurs {
		if _, found := i.bySubject[subject].find(is.Key); !found {
			i.census[is.Key.GroupKind()]++
		}
		i.bySubject[subject] = i.bySubject[subject].with(is.Object)
		i.dropDoubt(subject, is.Key)
	}
	i.indexing.Unlock()
	if wasOurs {
		i.config.OwnedChanged(was.mark.Subject, false)
	}
	if isOurs {
		i.config.OwnedChanged(is.mark.Subject, !wasOurs || was.UID != is.UID)
	}
}

// of returns the subject's objects that are known, but for those spared. Only check says whether those are all.
func (i *inventory) of(subject kube.Key, spared func(*kube.Object) bool) (found []owned) {
	for _, o := range slices.DeleteFunc(i.snapshot(subject), spared) {
		m, _ := mark.Of(o)
		found = append(found, owned{o, m})
	}
	return found
}

// hasBesides reports whether the subject has an object that is not spared. It parses no mark.
func (i *inventory) hasBesides(subject kube.Key, spared func(*kube.Object) bool) bool {
	return slices.ContainsFunc(i.snapshot(subject), func(o *kube.Object) bool { return !spared(o) })
}

func (i *inventory) snapshot(subject kube.Key) holdings {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	return slices.Clone(i.bySubject[subject])
}

func (i *inventory) holds(subject, key kube.Key, uid string) bool {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	at, found := i.bySubject[subject].find(key)
	return found && i.bySubject[subject][at].UID == uid
}

func (i *inventory) hasElsewhere(subject kube.Key) bool {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	return len(i.elsewhere[subject]) > 0
}

func (i *inventory) setElsewhere(subject kube.Key, kinds map[schema.GroupKind]int) {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	for kind, objects := range i.elsewhere[subject] {
		i.census[kind] -= objects
	}
	for kind, objects := range kinds {
		i.census[kind] += objects
	}
	if delete(i.elsewhere, subject); len(kinds) > 0 {
		put(&i.elsewhere, subject, kinds)
	}
}

// Census counts what the workflow owns by kind: in flowd's own cluster for all shards, and in others for this one.
func (w *Workflow) Census() map[schema.GroupKind]int {
	w.inventory.indexing.Lock()
	defer w.inventory.indexing.Unlock()
	census := maps.Clone(w.inventory.census)
	maps.DeleteFunc(census, func(_ schema.GroupKind, objects int) bool { return objects == 0 })
	return census
}

// Forget forgets a subject that has left.
func (w *Workflow) Forget(subject kube.Key) { w.inventory.setElsewhere(subject, nil) }

func spareNone(*kube.Object) bool { return false }

// check returns nil if every recorded kind is being watched. If not, reader is woken when that changes.
func (i *inventory) check(reader *cache.Reader) error {
	kinds := i.config.State.Record().Kinds
	// Any version of a kind shows all of its objects.
	versionless := func(kind statesecret.Kind) kube.Key {
		return kube.Key{Group: kind.GroupVersionKind().Group, Kind: kind.Kind, Namespace: kind.Namespace}
	}
	watched, causes := map[kube.Key]bool{}, make([]error, len(kinds))
	for n, kind := range kinds {
		if _, causes[n] = i.follow(kind, false).Resource(reader); causes[n] == nil {
			watched[versionless(kind)] = true
		}
	}
	var problems []error
	for n, kind := range kinds {
		if !watched[versionless(kind)] {
			problems = append(problems, fmt.Errorf("cannot tell which %s objects are owned: %w", kind.Kind, causes[n]))
		}
	}
	return outcome.Combine(problems)
}

// Owns reports whether the subject is known to own anything, or may by a write that had no clear answer.
func (w *Workflow) Owns(subject kube.Key) bool {
	w.inventory.indexing.Lock()
	defer w.inventory.indexing.Unlock()
	return len(w.inventory.bySubject[subject])+len(w.inventory.unconfirmed[subject]) > 0
}

// Loaded returns nil once every owned object is known. Until then, reader is woken when that may have changed.
func (w *Workflow) Loaded(reader *cache.Reader) error { return w.inventory.check(reader) }

// ForgetUnusedKinds stops recording kinds of which nothing is owned or being applied,
// so that removing their CRDs later holds up no deletion. Call it only when Loaded.
func (w *Workflow) ForgetUnusedKinds(ctx context.Context) error {
	i := &w.inventory
	// No apply may pass its check of the state between the decision and the write.
	i.following.Lock()
	defer i.following.Unlock()
	inUse := map[kube.Key]bool{}
	for kind := range w.Census() {
		inUse[kube.Key{Group: kind.Group, Kind: kind.Kind}] = true
	}
	return i.config.State.Update(ctx, func(r *statesecret.Record) {
		r.Kinds = slices.DeleteFunc(r.Kinds, func(kind statesecret.Kind) bool {
			return !i.applied[kind] && !inUse[kube.Key{Group: kind.GroupVersionKind().Group, Kind: kind.Kind}]
		})
	})
}
