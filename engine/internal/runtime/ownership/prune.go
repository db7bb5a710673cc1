package ownership

import (
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A Pruner deletes what the subject owns and its reconcile no longer applies.
type Pruner struct {
	remover
	causes  *Causes
	history *runHistory
}

// Prune deletes as far as the brake allows. Call it only if the run named every object that should exist. Objects of
// a kind that cannot be watched now are pruned once it can, since their arrival in the cache starts a run.
// It first gives up the fields that the run no longer set, since those may refer to the objects.
func (p Pruner) Prune(ctx context.Context) error {
	stuck := p.shares.prune(ctx)
	if outcome.IsPending(stuck) {
		return stuck
	}
	return outcome.Combine([]error{stuck, p.things.saveAfter(ctx, func() error { return p.pruneObjects(ctx) })})
}

func (p Pruner) pruneObjects(ctx context.Context) error {
	home := p.clusters.home
	unnamed := func(o *kube.Object) bool {
		home.applied.carryOver(o.UID)
		return !home.applied.has(o.Key) && !mark.Kept(o) && !wasFired(o)
	}
	removals, err := p.unnamedElsewhere()
	if err != nil {
		return err
	}
	things, err := p.things.unnamed(ctx, p.causes)
	if err != nil {
		return err
	}
	if len(p.inventory.find(home.subject.key, unnamed))+len(removals)+len(things) > 0 {
		// The deletes are in order only if the list is taken after all kinds have loaded.
		if err := p.inventory.Loaded(home.reader); outcome.IsPending(err) {
			return err
		}
		objects := p.inventory.find(home.subject.key, unnamed)
		if slices.ContainsFunc(objects, owned.lostReference) {
			if err := home.subject.confirmStays(ctx, home.client()); err != nil {
				return err
			}
		}
		removals = appendRemovals(removals, home, objects)
	}
	for i, r := range removals {
		switch {
		case !r.deletable():
		case r.promised():
			removals[i].request = deleteRequest(r.in, r.Object, brake.Promised)
		default:
			if removals[i].request, err = p.causes.explain(r.in, r.owned, false); err != nil {
				return err
			}
		}
	}
	allowed := p.brake.allowed(append(removals, things...))
	p.brake.complete, p.history.pruned = true, p.history.run
	return p.remove(ctx, allowed, "pruned", false)
}

// unnamedElsewhere gives the objects in other clusters that an earlier reconcile applied, and this one did not.
// Those of a cluster whose kubeconfig has gone stay listed, in case it comes back.
func (p Pruner) unnamedElsewhere() ([]removal, error) {
	found, err := p.elsewhere.find(p.clusters, func(listed progress.Remote, in *cluster) bool {
		return !listed.Fired && (in == nil || !in.applied.has(listed.Object))
	})
	return slices.DeleteFunc(found, func(r removal) bool {
		if r.err != nil {
			return isKubeconfigMissing(r.err)
		}
		for _, in := range p.clusters.remote {
			if _, applied := in.applied.current[r.UID]; applied {
				// The run applied it through another Secret that names the same cluster.
				p.elsewhere.forget(r.entry)
				return true
			}
		}
		p.clusters.home.applied.carryOver(r.UID)
		return false
	}), err
}
