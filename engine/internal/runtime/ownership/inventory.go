package ownership

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// anyWorkflow selects the objects of all workflows, so that they share one watch for each kind.
var anyWorkflow, _ = labels.Parse(mark.Label)

// An objectList is one subject's objects, in the order of their keys. Most subjects have too few to pay for a map.
type objectList []*kube.Object

func (l objectList) index(key kube.Key) (at int, found bool) {
	return slices.BinarySearchFunc(l, key, func(o *kube.Object, key kube.Key) int {
		return cmp.Or(o.Key.Compare(key), cmp.Compare(o.Key.Kind, key.Kind), cmp.Compare(o.Key.Group, key.Group))
	})
}

// A sharedList lets runs read an objectList without a lock or a copy. The first change after a read makes the copy.
type sharedList struct {
	objectList
	read bool
}

func (l sharedList) forChange() objectList {
	if l.read {
		return slices.Clone(l.objectList)
	}
	return l.objectList
}

// The inventory knows what each subject owns, from the marks in the cache.
type inventory struct {
	config *Config

	// The order of locks is following, then the cache's, then indexing.
	following sync.Mutex
	feeds     map[statesecret.Kind]*cache.Feed
	applied   map[statesecret.Kind]bool

	indexing  sync.Mutex
	bySubject map[kube.Key]sharedList
	// census counts all owned objects, and elsewhere each subject's share of those in other clusters.
	census    map[schema.GroupKind]int
	elsewhere map[kube.Key]map[schema.GroupKind]int
	// unconfirmed are, by subject, the objects that a write with no clear answer may have made its own.
	unconfirmed map[kube.Key]map[kube.Key]kube.Resource

	// recovery lets only one run search all kinds after the state was lost.
	recovery struct {
		sync.Mutex
		done bool
	}
}

func (i *inventory) open(config *Config) {
	i.config, i.census = config, map[schema.GroupKind]int{}
	i.feeds, i.applied = map[statesecret.Kind]*cache.Feed{}, map[statesecret.Kind]bool{}
	i.bySubject, i.unconfirmed = map[kube.Key]sharedList{}, map[kube.Key]map[kube.Key]kube.Resource{}
}

// Close stops the watches of owned objects.
func (i *inventory) Close() {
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
		i.feeds[kind] = i.newFeed(kind)
	}
	return i.feeds[kind]
}

func (i *inventory) newFeed(kind statesecret.Kind) *cache.Feed {
	return i.config.Cache.Follow(kind.GroupVersionKind(), kind.Namespace, anyWorkflow, cache.Handler{
		Changed: i.changed,
		Health:  func(error) { i.config.HealthChanged() },
	})
}

// record makes sure that a restart will look for objects of this kind. If some exist already, because found is
// set or the watch shows them, then the state was lost. That is stored, as an edit may have gone unnoticed.
func (i *inventory) record(ctx context.Context, kind statesecret.Kind, found bool) error {
	if i.config.State.Sure() && slices.Contains(i.config.State.Record().Kinds, kind) {
		return nil
	}
	groupKind := kind.GroupVersionKind().GroupKind()
	i.indexing.Lock()
	exist, older := found || i.census[groupKind] > 0, found || i.hasFirsthand(kind)
	i.indexing.Unlock()
	err := i.config.State.Update(ctx, func(r *statesecret.Record) {
		if exist && !r.Owns(groupKind) {
			r.Brake.Doubt(i.config.Shards)
		}
		if older && !r.Covers(kube.Key{Group: groupKind.Group, Kind: kind.Kind, Namespace: kind.Namespace}) {
			r.NoteLoss()
		}
		statesecret.Add(&r.Kinds, kind)
	})
	if older {
		// Housekeeping has a sweep to make, and may lack the right to watch the record.
		i.config.HealthChanged()
	}
	return err
}

// hasFirsthand leaves out restored objects, whose subjects are doubted anyway. It needs the indexing lock.
func (i *inventory) hasFirsthand(kind statesecret.Kind) bool {
	groupKind, record := kind.GroupVersionKind().GroupKind(), i.config.State.Record()
	for _, list := range i.bySubject {
		for _, o := range list.objectList {
			if o.Key.GroupKind() == groupKind && o.Firsthand() && !record.Covers(o.Key) &&
				cmp.Or(kind.Namespace, o.Key.Namespace) == o.Key.Namespace {
				return true
			}
		}
	}
	return false
}

// recordRestored is record for a kind that may have no objects left, and need not even be served.
func (i *inventory) recordRestored(ctx context.Context, kind statesecret.Kind) error {
	if slices.Contains(i.config.State.Record().Kinds, kind) {
		return nil
	}
	switch resource, err := i.config.Cache.Client().ResolveInAnyVersion(ctx, kind.GroupVersionKind()); {
	case kube.IsNotServed(err):
		return nil
	case err == nil:
		kind.APIVersion = resource.GroupVersion().String()
	}
	i.follow(kind, true)
	return i.record(ctx, kind, false)
}

// forgetKindsOf comes before the delete of a CRD, which takes all its objects. A kind that is recorded and not served
// would hold up every subject that leaves.
func (i *inventory) forgetKindsOf(ctx context.Context, crd *kube.Object) error {
	defined := kinds.ReadCRD(crd.Content()).GroupKind
	return i.forgetKinds(kube.Bookkeeping(ctx), func(kind statesecret.Kind) bool {
		return kind.GroupVersionKind().GroupKind() == defined
	})
}

func (i *inventory) forgetKinds(ctx context.Context, pick func(statesecret.Kind) bool) error {
	return i.config.State.Update(ctx, func(r *statesecret.Record) { r.Kinds = slices.DeleteFunc(r.Kinds, pick) })
}

// kindOf says where an owned object is watched: in its namespace if the triggers name that, and else everywhere.
func (i *inventory) kindOf(apiVersion string, key kube.Key) statesecret.Kind {
	kind := statesecret.Kind{APIVersion: apiVersion, Kind: key.Kind}
	if slices.Contains(i.config.Home, key.Namespace) {
		kind.Namespace = key.Namespace
	}
	return kind
}

func (i *inventory) changed(before, after *kube.Object) {
	was, wasOurs := ownedBy(i.config.ID, before)
	is, isOurs := ownedBy(i.config.ID, after)
	// A step's `cluster` may name flowd's own. Such objects are tracked as if they were in another.
	wasOurs, isOurs = wasOurs && !was.mark.Elsewhere, isOurs && !is.mark.Elsewhere
	i.indexing.Lock()
	if wasOurs {
		i.remove(was.mark.Subject.Key(), was.Key)
	}
	if isOurs {
		i.insert(is.mark.Subject.Key(), is.Object)
	}
	i.indexing.Unlock()
	if wasOurs {
		i.config.OwnedChanged(was.mark.Subject, false)
	}
	if isOurs {
		i.config.OwnedChanged(is.mark.Subject, !wasOurs || was.UID != is.UID)
	}
}

// remove, insert and dropDoubt need the indexing lock.
func (i *inventory) remove(subject, key kube.Key) {
	list := i.bySubject[subject]
	at, found := list.index(key)
	if !found {
		return
	}
	i.census[key.GroupKind()]--
	if i.bySubject[subject] = (sharedList{objectList: slices.Delete(list.forChange(), at, at+1)}); len(list.objectList) == 1 {
		delete(i.bySubject, subject)
	}
}

func (i *inventory) insert(subject kube.Key, o *kube.Object) {
	list := i.bySubject[subject].forChange()
	if at, found := list.index(o.Key); found {
		list[at] = o
	} else {
		list = slices.Insert(list, at, o)
		i.census[o.Key.GroupKind()]++
	}
	i.bySubject[subject] = sharedList{objectList: list}
	i.dropDoubt(subject, o.Key)
}

func (i *inventory) dropDoubt(subject, key kube.Key) {
	if delete(i.unconfirmed[subject], key); len(i.unconfirmed[subject]) == 0 {
		delete(i.unconfirmed, subject)
	}
}

// doubt notes a write that had no clear answer. Until a watch reports the object, nothing else leads to it.
func (i *inventory) doubt(subject kube.Key, resource kube.Resource, key kube.Key) {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	if _, known := i.bySubject[subject].index(key); !known {
		doubtful := i.unconfirmed[subject]
		put(&doubtful, key, resource)
		i.unconfirmed[subject] = doubtful
	}
}

// confirm asks the server about the subject's doubtful objects, which brings those that exist into the inventory.
func (i *inventory) confirm(ctx context.Context, subject kube.Key) error {
	i.indexing.Lock()
	doubtful := maps.Clone(i.unconfirmed[subject])
	i.indexing.Unlock()
	for key, resource := range doubtful {
		if _, err := i.config.Cache.Refresh(ctx, resource, key); err != nil {
			return failed("look for", resource, key, err)
		}
		i.indexing.Lock()
		i.dropDoubt(subject, key)
		i.indexing.Unlock()
	}
	return nil
}

// objects returns the subject's known objects, in a list that must not be changed. Only Loaded says if those are all.
func (i *inventory) objects(subject kube.Key) objectList {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	list, found := i.bySubject[subject]
	if found && !list.read {
		i.bySubject[subject] = sharedList{list.objectList, true}
	}
	return list.objectList
}

// find returns those that pick chooses, with their marks.
func (i *inventory) find(subject kube.Key, pick func(*kube.Object) bool) (found []owned) {
	for _, o := range i.objects(subject) {
		if pick(o) {
			m, _ := mark.Of(o)
			found = append(found, owned{Object: o, mark: m})
		}
	}
	return found
}

func anyObject(*kube.Object) bool { return true }

// any reports whether pick chooses one. It parses no mark.
func (i *inventory) any(subject kube.Key, pick func(*kube.Object) bool) bool {
	return slices.ContainsFunc(i.objects(subject), pick)
}

func (i *inventory) has(subject, key kube.Key, uid string) bool {
	list := i.objects(subject)
	at, found := list.index(key)
	return found && list[at].UID == uid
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
func (i *inventory) Census() map[schema.GroupKind]int {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	census := maps.Clone(i.census)
	maps.DeleteFunc(census, func(_ schema.GroupKind, objects int) bool { return objects == 0 })
	return census
}

// Forget drops what is counted in other clusters for a subject that has left.
func (i *inventory) Forget(subject kube.Key) { i.setElsewhere(subject, nil) }

// Loaded returns nil once every recorded kind is being watched, and so every owned object is known. Until then,
// reader is woken when that may have changed.
func (i *inventory) Loaded(reader *cache.Reader) error {
	kinds := i.config.State.Record().Kinds
	// Any version of a kind shows all of its objects.
	versionless := func(kind statesecret.Kind) kube.Key {
		return kube.Key{Group: kind.GroupVersionKind().Group, Kind: kind.Kind, Namespace: kind.Namespace}
	}
	watched, causes := map[kube.Key]bool{}, make([]error, len(kinds))
	for n, kind := range kinds {
		if _, causes[n] = i.watching(kind, reader); causes[n] == nil {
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
func (i *inventory) Owns(subject kube.Key) bool {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	return len(i.bySubject[subject].objectList)+len(i.unconfirmed[subject]) > 0
}

// ForgetUnusedKinds stops recording kinds of which nothing is owned or being applied,
// so that removing their CRDs later holds up no deletion. Call it only when Loaded.
func (i *inventory) ForgetUnusedKinds(ctx context.Context) error {
	// The lock keeps an apply from finding its kind recorded between this decision and the write.
	i.following.Lock()
	defer i.following.Unlock()
	census := i.Census()
	return i.forgetKinds(ctx, func(kind statesecret.Kind) bool {
		return !i.applied[kind] && census[kind.GroupVersionKind().GroupKind()] == 0
	})
}
