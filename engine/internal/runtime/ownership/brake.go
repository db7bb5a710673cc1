package ownership

import (
	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Brake puts one run's requests to the shard's hold.Keeper, and withdraws those that the run shows to be over.
type Brake struct {
	keeper *hold.Keeper
	asker  hold.Asker
	timer  string
	// asked are the IDs of the run's open requests. complete means that the run has made all that are called for.
	asked    map[string]bool
	complete bool
}

// deleteRequest starts the request to delete an object.
func deleteRequest(in *cluster, o *kube.Object, cause brake.Cause) hold.Request {
	name := in.view.secrets.Mask(o.Key.String() + inCluster(in.name))
	return hold.Request{ID: o.UID, Object: o.Key, Name: name, Cause: cause, Elsewhere: in.isRemote()}
}

// inCluster is the end of an object's name in a message. It is empty for flowd's own cluster.
func inCluster(name string) string {
	if name == "" {
		return ""
	}
	return " in the cluster of Secret " + name
}

// Ask reports for each request whether it may go ahead now.
func (b *Brake) Ask(requests ...hold.Request) []bool {
	for _, request := range requests {
		put(&b.asked, request.ID, true)
	}
	return b.keeper.Ask(b.asker, requests...)
}

// done closes a request that has been acted on.
func (b *Brake) done(id string) { delete(b.asked, id) }

func (b *Brake) holdsData(key kube.Key) bool { return b.keeper.Bounds().HoldsData(key.GroupKind()) }

// allowed leaves out the removals that the brake holds, or has yet to count.
func (b *Brake) allowed(removals []removal) (allowed []removal) {
	var requests []hold.Request
	for _, r := range removals {
		if r.deletable() {
			requests = append(requests, r.request)
		}
	}
	if len(requests) == 0 {
		return removals
	}
	verdicts := b.Ask(requests...)
	for _, r := range removals {
		if !r.deletable() || verdicts[0] {
			allowed = append(allowed, r)
		}
		if r.deletable() {
			verdicts = verdicts[1:]
		}
	}
	return allowed
}

// withdraw takes back the requests of earlier runs that this one did not repeat. If it was cut short, it takes back
// only those whose object it has applied, or is no longer owned.
func (b *Brake) withdraw(ending outcome.Kind, applied func(uid string) bool, stillOwned func(hold.Request) bool) {
	complete := b.complete || b.timer != "" && ending != outcome.Pending
	b.keeper.Retain(b.asker.Subject, func(timer string, request hold.Request) bool {
		switch {
		case timer != b.timer, b.asked[request.ID]:
			return true
		case complete, applied(request.ID):
			return false
		}
		return request.Elsewhere || request.Always || stillOwned(request)
	})
}

// Vetted reports whether the runs since the start have accounted for each object that a subject's reconcile owns.
func (w *Workflow) Vetted(subject kube.Key, m *Memory) bool {
	settled := m.history.settled(w.config.Feedback)
	if settled && m.history.pruned == m.history.run {
		return true
	}
	return !w.inventory.hasElsewhere(subject) && !w.inventory.any(subject, func(o *kube.Object) bool {
		return (!settled || m.applied[o.UID].run == 0) && !mark.Kept(o) && !wasFired(o)
	})
}
