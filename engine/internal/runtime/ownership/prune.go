package ownership

import (
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Prune deletes what the subject owns and this run did not apply, as far as the brake allows. Call it only if the run
// proved that. Objects of a kind that cannot be watched now are pruned when it can, since their arrival starts a run.
func (s *Session) Prune(ctx context.Context) error {
	spared := func(o *kube.Object) bool {
		s.carryOver(o.UID)
		return s.named[o.Key] || s.fired[o.Key] != "" || mark.Kept(o) || wasFired(o)
	}
	doomed, err := s.unnamedElsewhere(ctx)
	if err != nil {
		return err
	}
	if len(s.inventory.of(s.run.Key, spared))+len(doomed) > 0 {
		// The order of deletes holds only for a list that is taken after all kinds have loaded.
		if err := s.inventory.check(s.run.Reader); outcome.IsPending(err) {
			return err
		}
		unnamed := s.inventory.of(s.run.Key, spared)
		if slices.ContainsFunc(unnamed, owned.lostReference) {
			if err := s.confirmSubjectStays(ctx); err != nil {
				return err
			}
		}
		for _, o := range unnamed {
			doomed = append(doomed, removal{owned: o, in: s})
		}
	}
	for i, r := range doomed {
		switch {
		case !r.stands():
		case r.promised():
			doomed[i].request = r.in.requestFor(r.Object, brake.Promised)
		default:
			if doomed[i].request, err = r.in.explain(r.owned, false); err != nil {
				return err
			}
		}
	}
	allowed := s.allowed(doomed)
	s.judged, s.run.Memory.trail.pruned = true, s.run.Memory.trail.run
	return s.remove(ctx, allowed, "pruned", false)
}

// carryOver keeps what is remembered of an object that the subject still owns, though this run did not apply it.
func (s *Session) carryOver(uid string) {
	if _, applied := s.remembered.applied[uid]; !applied && s.run.Memory.applied[uid].run != 0 {
		put(&s.remembered.applied, uid, s.run.Memory.applied[uid])
	}
}

func wasFired(o *kube.Object) bool {
	if !o.Mentions(`scope`) {
		return false
	}
	m, _ := mark.Of(o)
	return m.Scope != ""
}
