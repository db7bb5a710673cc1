package ownership

import (
	"cmp"
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// A Departure is what is known of how a subject left.
type Departure struct {
	// Present means that the run's subject is the one that has left, so that all objects under its name are its own.
	Present bool
	// UID is that of a subject which flowd knew, and which is gone.
	UID string
	// Orphaning means that it was seen being deleted with --cascade=orphan.
	Orphaning bool
	// Doubted means that it only seems to have left, and Unwatched that its deletion began while flowd was down.
	Doubted, Unwatched bool
	// HomeOnly leaves other clusters alone, since what is stored about them may be for a subject that has yet to arrive.
	HomeOnly bool
	// Hurry does not wait for one step's objects to go before it deletes those of the step before.
	Hurry bool
}

// Clear disposes of all that a subject which has left owns. It returns no error only on proof that nothing remains
// but what is held, and reports whether anything is.
func (s *Session) Clear(ctx context.Context, d Departure) (held bool, err error) {
	return s.clear(ctx, d, false)
}

// ClearFired deletes only the objects of ticks and onces.
func (s *Session) ClearFired(ctx context.Context) error {
	_, err := s.clear(ctx, Departure{Present: true}, true)
	return err
}

func (s *Session) clear(ctx context.Context, d Departure, onlyFired bool) (held bool, err error) {
	unknown := s.inventory.check(s.run.Reader)
	if outcome.IsPending(unknown) {
		return false, unknown
	}
	unknown = cmp.Or(unknown, s.inventory.confirm(ctx, s.run.Key))
	objects := s.inventory.of(s.run.Key, func(o *kube.Object) bool { return onlyFired && !wasFired(o) })
	manner, err := s.mannerOf(ctx, d, objects)
	if err != nil {
		return false, err
	}
	d.Orphaning, d.Unwatched = manner == orphaning, d.Unwatched && manner == untold
	var all []removal
	if !d.HomeOnly {
		if all, err = s.leftElsewhere(ctx, d, onlyFired); err != nil {
			return false, err
		}
	}
	for _, o := range objects {
		all = append(all, removal{owned: o, in: s})
	}
	doomed, err := s.sortOut(ctx, d, all)
	if err != nil {
		return false, err
	}
	allowed := s.allowed(doomed)
	s.judged = !onlyFired
	if err := s.remove(ctx, allowed, "deleted", d.Hurry); err != nil {
		return false, err
	}
	for _, r := range allowed {
		s.forgetElsewhere(r.record)
	}
	return len(allowed) < len(doomed), unknown
}

// sortOut releases the objects that are to stay, and returns the others with their requests.
func (s *Session) sortOut(ctx context.Context, d Departure, all []removal) (doomed []removal, err error) {
	s.findShelters()
	var spared []owned
	for _, r := range all {
		if !r.stands() {
			doomed = append(doomed, r)
			continue
		}
		seen := s.sawLeave(d, r.owned)
		switch kept := mark.Kept(r.Object); {
		case r.promised():
			r.request = r.in.requestFor(r.Object, brake.Promised)
		case seen && (kept || d.Orphaning || s.orphaned(r.owned)):
			spared = append(spared, r.owned)
			continue
		case seen && d.Unwatched && !r.mark.OwnerRef && !r.mark.Probed && s.config.Keeper.Bounds().HoldsData(r.Key.GroupKind()):
			// It dates from before there were probes, so nothing shows whether it was to be orphaned.
			r.request = r.in.requestFor(r.Object, brake.Stray)
		case seen:
			r.request = r.in.requestFor(r.Object, brake.Meant)
			r.request.Exempt = true
		case (kept || r.lostReference()) && r.Firsthand() && r.record == "":
			// It was kept or orphaned while flowd was down.
			r.mark.Unseen = true
			spared = append(spared, r.owned)
			continue
		case kept, s.run.Subject == nil && r.OwnedBy(r.mark.Subject.UID):
			// One waits for its subject in no danger, and the other is the garbage collector's.
			continue
		default:
			r.request = r.in.requestFor(r.Object, brake.Stray)
			if r.request.Exempt, err = r.in.namespaceGoing(r.Key.Namespace); err != nil {
				return nil, err
			}
		}
		if inside, shelters := s.shelters[r.UID]; shelters {
			// This comes first, as a kept object is found no more once it has been released.
			if err := s.leaveForKept(ctx, r, inside); err != nil {
				return nil, err
			}
			continue
		}
		doomed = append(doomed, r)
	}
	// Those that show the subject to have been orphaned go last, so that a restart would still find one.
	slices.SortStableFunc(spared, func(a, b owned) int { return cmp.Compare(rank(a.lostReference()), rank(b.lostReference())) })
	for _, o := range spared {
		if err := s.release(ctx, o); err != nil {
			return nil, err
		}
	}
	return doomed, nil
}

func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}

// sawLeave is false of an object that a restore has brought, even if its mark names the subject that has just gone.
func (s *Session) sawLeave(d Departure, o owned) bool {
	if d.Doubted {
		return false
	}
	if d.Present || s.run.Subject != nil && o.mark.Subject.UID == s.run.Subject.UID {
		return true
	}
	return d.UID != "" && o.mark.Subject.UID == d.UID && (o.Firsthand() || s.run.Memory.applied[o.UID].run != 0)
}
