package ownership

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
)

// A removal is an object that is to be deleted.
type removal struct {
	owned
	in *cluster
	// entry is its name in the list that Elsewhere keeps, if it is in another cluster.
	entry   string
	request hold.Request
	// err says why the object could not be read, in which case only its key and its order are known.
	err error
}

func appendRemovals(removals []removal, in *cluster, objects []owned) []removal {
	for _, o := range objects {
		removals = append(removals, removal{owned: o, in: in})
	}
	return removals
}

// deletable is true of an object that is known to exist, and whose deletion has not begun.
func (r removal) deletable() bool { return r.err == nil && !r.Terminating() }
func (r removal) promised() bool  { return r.entry != "" && isPromised(r.owned) }
func (r removal) step() int       { return r.mark.Order[0] }

// A remover sends the deletes of the Pruner and the Cleaner, in order.
type remover struct {
	clusters  *clusters
	inventory *inventory
	elsewhere *Elsewhere
	shares    *shares
	things    *Things
	brake     *Brake
	events    *events
}

// remove deletes first what was applied last, and stops at a refusal. Unless it is to hurry, it waits until each
// step's objects are gone before it deletes those of another.
func (m remover) remove(ctx context.Context, removals []removal, did string, hurry bool) error {
	sortForRemoval(removals, m.clusters.home.applied.earlier)
	removals = secretsAfterThings(removals)
	// going has, for each step, one object that is still there after its delete.
	var going []removal
	// stuck are the errors of one step's things. The others of that step go on meanwhile.
	var stuck []error
	for i, r := range removals {
		at := slices.IndexFunc(going, func(later removal) bool { return later.step() != r.step() })
		switch {
		case stuck != nil && r.step() != removals[i-1].step():
			return outcome.Combine(stuck)
		case r.err != nil && hurry:
			continue
		case r.err != nil:
			return r.err
		case at >= 0 && r.deletable() && !hurry && !m.clusters.home.preview:
			return awaiting(going[at], r)
		case r.thing != "":
			if err := m.things.remove(ctx, r.thing, hurry); err != nil {
				stuck = append(stuck, err)
			}
			continue
		}
		left, err := m.removeOne(ctx, r, did)
		if err != nil {
			return err
		}
		if r.Object = left; left != nil && worthAwaiting(left) && (len(going) == 0 || going[len(going)-1].step() != r.step()) {
			going = append(going, r)
		}
	}
	return outcome.Combine(stuck)
}

// sortForRemoval prefers the order of the last run, if that applied them all. The order in a mark may be out of date.
func sortForRemoval(removals []removal, applied map[string]appliedObject) {
	useMarks := slices.ContainsFunc(removals, func(r removal) bool { return applied[r.UID].run == 0 })
	for i, r := range removals {
		if last := applied[r.UID]; last.run != 0 {
			removals[i].mark.Order = [2]int{last.step, last.position}
		}
	}
	slices.SortFunc(removals, func(a, b removal) int {
		if useMarks {
			return cmp.Or(slices.Compare(b.mark.Order[:], a.mark.Order[:]), b.Key.Compare(a.Key))
		}
		return cmp.Or(cmp.Compare(b.mark.Order[1], a.mark.Order[1]), cmp.Compare(b.step(), a.step()))
	})
}

// removeOne returns the object if it is still there, and has the run woken when it goes.
func (m remover) removeOne(ctx context.Context, r removal, did string) (left *kube.Object, err error) {
	resource, err := r.in.reader.ResourceInAnyVersion(r.Kind())
	if err != nil {
		return nil, failed("delete", resource, r.Key, err)
	}
	if r.deletable() {
		inside, found, err := r.in.keptWithin(ctx, r.Object)
		if err == nil && found {
			return nil, m.spareForKept(ctx, r, inside)
		}
		if err == nil {
			// The list may still name an object that has gone, whose kind this delete could take away.
			err = m.elsewhere.Store(ctx)
		}
		if err == nil && r.entry == "" && r.Key.GroupKind() == kube.CRDs.GroupKind() {
			err = m.inventory.forgetKindsOf(ctx, r.Object)
		}
		if err == nil {
			err = r.in.delete(ctx, resource, r.Object, did)
		}
		if err != nil {
			return nil, failed("delete", resource, r.Key, err)
		}
		m.brake.done(r.UID)
	}
	if left = r.in.reader.Peek(resource, r.Key); left == nil || left.UID != r.UID {
		m.elsewhere.forget(r.entry)
		return nil, nil
	}
	return left, nil
}

// spareForKept releases an object in place of deleting it, since a kept one would go with it.
func (m remover) spareForKept(ctx context.Context, r removal, inside kube.Key) error {
	if err := r.in.patchOwned(ctx, r.Object, released(r.owned, true), "released"); err != nil {
		return err
	}
	m.elsewhere.forget(r.entry)
	m.brake.done(r.UID)
	m.events.warnKeptInside(ctx, r.Key, inside)
	return nil
}

func awaiting(later, earlier removal) error {
	name := deleteRequest(later.in, later.Object, "").Name
	if finalizers := later.Finalizers(); len(finalizers) > 0 {
		name += ", which has the finalizer " + strings.Join(finalizers, " and ") + ","
	}
	return outcome.Waitf("AwaitingDeletion", "%s has to go before %s is deleted", name, earlier.Key)
}

// worthAwaiting is false of a volume that is only in use, perhaps by an object of an earlier step, which would then
// wait for ever. It is false of a CRD too: once that has gone, nothing can show that no objects of its kind are left.
func worthAwaiting(going *kube.Object) bool {
	switch going.Key.GroupKind() {
	case kube.CRDs.GroupKind():
		return false
	case kube.Claims.GroupKind(), kube.Volumes.GroupKind():
		return hasOwnFinalizer(going)
	}
	return true
}

// hasOwnFinalizer reports whether an object has a finalizer other than those that Kubernetes itself removes.
func hasOwnFinalizer(o *kube.Object) bool {
	return o.Mentions(`"finalizers"`) && slices.ContainsFunc(o.Finalizers(), func(name string) bool {
		domain, _, _ := strings.Cut(name, "/")
		return domain != "kubernetes.io" && domain != "service.kubernetes.io" &&
			name != "orphan" && name != "foregroundDeletion"
	})
}
