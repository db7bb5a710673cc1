package ownership

import (
	"cmp"
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A server may stop serving the version in which a kind was recorded. The objects are then still there, and still
// owned, so the inventory goes over to a version that is served.

// watching returns the version in which a recorded kind is watched, and why that watch does not work, if it does not.
func (i *inventory) watching(kind statesecret.Kind, reader *cache.Reader) (statesecret.Kind, error) {
	_, err := i.follow(kind, false).Resource(reader)
	if other, found := kube.ServedInstead(err); found {
		kind.APIVersion = other.GroupVersion().String()
		_, err = i.follow(kind, false).Resource(reader)
	}
	return kind, err
}

// ForgetUnservedVersions records each such kind in its new version, once that has loaded, and stops asking for the old.
func (i *inventory) ForgetUnservedVersions(ctx context.Context, reader *cache.Reader) error {
	for _, old := range i.config.State.Record().Kinds {
		served, err := i.watching(old, reader)
		if served == old || err != nil {
			continue
		}
		err = i.config.State.Update(kube.Bookkeeping(ctx), func(r *statesecret.Record) {
			r.Kinds = slices.DeleteFunc(r.Kinds, func(kind statesecret.Kind) bool { return kind == old })
			statesecret.Add(&r.Kinds, served)
		})
		if err != nil {
			return err
		}
		i.replaceFeed(old, served)
	}
	return nil
}

// replaceFeed leaves the index with only what the feed of the served version holds.
func (i *inventory) replaceFeed(old, served statesecret.Kind) {
	i.following.Lock()
	defer i.following.Unlock()
	i.feeds[old].Close()
	delete(i.feeds, old)
	delete(i.applied, old)
	// A new feed is told of every object again, which replaces those that the old version's feed told of last.
	earlier := i.feeds[served]
	i.feeds[served] = i.newFeed(served)
	earlier.Close()

	// Any that are left were deleted while neither feed worked.
	i.indexing.Lock()
	defer i.indexing.Unlock()
	for subject, list := range i.bySubject {
		for _, o := range slices.Clone(list.objectList) {
			if o.Kind() == old.GroupVersionKind() && cmp.Or(old.Namespace, o.Key.Namespace) == o.Key.Namespace {
				i.remove(subject, o.Key)
			}
		}
	}
}
