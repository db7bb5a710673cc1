package ownership

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// A removal is an object that is to go.
type removal struct {
	owned
	// in is the session of its cluster, and record its name in the progress if that is another.
	in      *Session
	record  string
	request hold.Request
	// err says why the object could not be read, in which case only its key and its order are known.
	err error
}

// stands is true of an object that is known to exist, and whose deletion has not begun.
func (r removal) stands() bool { return r.err == nil && !r.Terminating() }

// allowed leaves out the removals that the brake holds, or has yet to count.
func (s *Session) allowed(doomed []removal) (allowed []removal) {
	var requests []hold.Request
	for _, r := range doomed {
		if r.stands() {
			requests = append(requests, r.request)
		}
	}
	if len(requests) == 0 {
		return doomed
	}
	verdicts := s.Ask(requests...)
	for _, r := range doomed {
		if !r.stands() || verdicts[0] {
			allowed = append(allowed, r)
		}
		if r.stands() {
			verdicts = verdicts[1:]
		}
	}
	return allowed
}

// remove deletes first what was applied last. It stops at a refusal, and waits until each step's objects are gone
// before it deletes those of another.
func (s *Session) remove(ctx context.Context, doomed []removal, did string, hurry bool) error {
	s.sortForRemoval(doomed)
	var going []removal
	for _, r := range doomed {
		at := slices.IndexFunc(going, func(later removal) bool { return later.mark.Order[0] != r.mark.Order[0] })
		switch {
		case r.err != nil && hurry:
			continue
		case r.err != nil:
			return r.err
		case at >= 0 && r.stands() && !hurry && !s.config.Preview:
			return awaiting(going[at], r)
		}
		left, err := s.removeOne(ctx, r, did)
		if err != nil {
			return err
		}
		// One stands for its step.
		if r.Object = left; left != nil && worthAwaiting(left) && (len(going) == 0 || going[len(going)-1].mark.Order[0] != r.mark.Order[0]) {
			going = append(going, r)
		}
	}
	return nil
}

func (s *Session) sortForRemoval(doomed []removal) {
	// A mark's order dates from its last write, so the last run's is better, where it covers them all.
	remembered := s.run.Memory.applied
	useMarks := slices.ContainsFunc(doomed, func(r removal) bool { return remembered[r.UID].run == 0 })
	for i, r := range doomed {
		if last := remembered[r.UID]; last.run != 0 {
			doomed[i].mark.Order = [2]int{last.step, last.position}
		}
	}
	slices.SortFunc(doomed, func(a, b removal) int {
		if useMarks {
			return cmp.Or(slices.Compare(b.mark.Order[:], a.mark.Order[:]), b.Key.Compare(a.Key))
		}
		return cmp.Or(cmp.Compare(b.mark.Order[1], a.mark.Order[1]), cmp.Compare(b.mark.Order[0], a.mark.Order[0]))
	})
}

// removeOne returns the object if it is still there, and has the run woken when it goes.
func (s *Session) removeOne(ctx context.Context, r removal, did string) (left *kube.Object, err error) {
	resource, err := r.in.run.Reader.Resource(r.Kind())
	if err != nil {
		return nil, failed("delete", resource, r.Key, err)
	}
	if r.stands() {
		inside, found, err := r.in.keptWithin(ctx, r.Object)
		if err == nil && found {
			return nil, s.leaveForKept(ctx, r, inside)
		}
		if err == nil {
			// What has gone from another cluster may be of a kind that this delete takes away.
			err = s.StoreElsewhere(ctx)
		}
		if err == nil && r.record == "" && r.Key.GroupKind() == kube.CRDs.GroupKind() {
			err = s.inventory.forgetKindsOf(ctx, r.Object)
		}
		if err == nil {
			err = r.in.writeDelete(ctx, resource, r.Object)
		}
		if err != nil {
			return nil, failed("delete", resource, r.Key, err)
		}
		r.in.note(did, r.Key)
		delete(s.asked, r.UID)
	}
	if left = r.in.run.Reader.Peek(resource, r.Key); left == nil || left.UID != r.UID {
		s.forgetElsewhere(r.record)
		return nil, nil
	}
	return left, nil
}

func awaiting(later, earlier removal) error {
	name := later.in.requestFor(later.Object, "").Name
	if finalizers := later.Finalizers(); len(finalizers) > 0 {
		name += ", which has the finalizer " + strings.Join(finalizers, " and ") + ","
	}
	return outcome.Waitf("AwaitingDeletion", "%s has to go before %s is deleted", name, earlier.Key)
}

// worthAwaiting is false of a volume that is only in use, perhaps by an object of an earlier step, which would then
// wait for ever. Once a CRD has gone, nothing can show that no objects of its kind are left.
func worthAwaiting(going *kube.Object) bool {
	switch going.Key.GroupKind() {
	case kube.CRDs.GroupKind():
		return false
	case kube.Claims.GroupKind(), kube.Volumes.GroupKind():
		return hasOwnFinalizer(going)
	}
	return true
}

// hasOwnFinalizer leaves out those that Kubernetes itself removes.
func hasOwnFinalizer(o *kube.Object) bool {
	return o.Mentions(`"finalizers"`) && slices.ContainsFunc(o.Finalizers(), func(name string) bool {
		domain, _, _ := strings.Cut(name, "/")
		return domain != "kubernetes.io" && domain != "service.kubernetes.io" && name != "orphan" && name != "foregroundDeletion"
	})
}

// delicate gives the subject's objects that a controller may have to finalize.
func (s *Session) delicate() []owned {
	return s.inventory.of(s.run.Key, func(o *kube.Object) bool {
		return compare.IsBuiltIn(o.APIVersion) && !hasOwnFinalizer(o) || mark.Kept(o)
	})
}

// orderMatters reports whether one of those comes after an object of another step, which may be that controller.
func (s *Session) orderMatters() bool {
	delicate := s.delicate()
	if len(delicate) == 0 {
		return false
	}
	stepOf := func(o owned) int { return cmp.Or(s.remembered.applied[o.UID].step, o.mark.Order[0]) }
	last := stepOf(slices.MaxFunc(delicate, func(a, b owned) int { return cmp.Compare(stepOf(a), stepOf(b)) }))
	return slices.ContainsFunc(s.inventory.of(s.run.Key, mark.Kept), func(o owned) bool { return stepOf(o) < last })
}

// isCurrent reports whether a stored mark needs no write. After a restart only the marks give the order of deletes,
// so a step's new place is worth one where the subject has a delicate object.
func (a application) isCurrent(stored, m mark.Mark) bool {
	if same := m.Same(stored); !same || m.Order[0] == stored.Order[0] || m.Scope != "" || a.firing != nil || a.home != nil {
		return same
	}
	if a.hasDelicate == nil {
		a.hasDelicate = new(len(a.delicate()) > 0)
	}
	return !*a.hasDelicate
}
