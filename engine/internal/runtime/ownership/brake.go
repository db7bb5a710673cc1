package ownership

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/samber/lo"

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
	// asked are the IDs of the run's open requests. complete means that the run has made all that are called for.
	asked    map[string]bool
	complete bool
}

// deleteRequest starts the request to delete an object.
func deleteRequest(in *cluster, o *kube.Object, cause brake.Cause) hold.Request {
	name := in.secrets.Mask(o.Key.String() + inCluster(in.name))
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

// uphold keeps an earlier run's request open, if there is one.
func (b *Brake) uphold(id string) { put(&b.asked, id, true) }

// done closes a request that has been acted on.
func (b *Brake) done(id string) { delete(b.asked, id) }

func (b *Brake) holdsData(key kube.Key) bool { return b.keeper.Bounds().HoldsData(key.GroupKind()) }

// allowed leaves out the removals that the brake holds, or has yet to count.
func (b *Brake) allowed(removals []removal) (allowed []removal) {
	requests := lo.FilterMap(removals, func(r removal, _ int) (hold.Request, bool) { return r.request, r.deletable() })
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
	complete := b.complete || b.asker.Timer != "" && ending != outcome.Pending
	b.keeper.Retain(b.asker.Subject, func(timer string, request hold.Request) bool {
		switch {
		case timer != b.asker.Timer, b.asked[request.ID]:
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
	return !w.hasElsewhere(subject) && !w.any(subject, func(o *kube.Object) bool {
		return (!settled || m.applied[o.UID].run == 0) && !mark.Kept(o) && !wasFired(o)
	})
}

// Causes works out why an object is to be pruned or recreated, which decides whether the brake counts the delete.
type Causes struct {
	home      *cluster
	inputs    *inputTracker
	brake     *Brake
	inventory *inventory
	// afterEdit means that the run is a timer's first tick since the workflow was edited.
	afterEdit   bool
	askMisreads func() bool
	// recorded is the basis that RecordBasis last dealt with, in any run.
	recorded *mark.Basis
	// These are filled in on first use.
	misreads *bool
	bases    []mark.Basis
}

// explain gives the request to prune or recreate an object, with its cause.
func (c *Causes) explain(in *cluster, o owned, recreate bool) (request hold.Request, err error) {
	evidence, change := c.evidenceFor(o, recreate)
	if evidence.SubjectChanged && c.brake.holdsData(o.Key) {
		// Any write to the subject also drops the fields that its CRD has lost.
		evidence.Reshaped = evidence.Reshaped || c.Misreads()
	}
	if brake.Attribute(evidence) != brake.Meant {
		if evidence.NamespaceGoing, err = in.namespaceGoing(o.Key.Namespace); err != nil {
			return request, err
		}
	}
	request = deleteRequest(in, o.Object, brake.Attribute(evidence))
	request.Recreate, request.Exempt = recreate, evidence.NamespaceGoing || c.home.subject.leaving
	if request.Cause == brake.Input {
		request.Detail, request.ChangeID = change.what, change.id
		if change.where.Kind != "" {
			request.Changes = []brake.Change{change.where}
		}
	}
	if request.Cause == brake.Unknown {
		// Anything that the run read may have changed, and another shard may have yet to hear of it.
		request.Changes = c.inputs.queries
		neverWanted := c.home.applied.earlier[o.UID].run == 0
		if neverWanted {
			request.ChangeID = hold.BeforeStart
		}
		if !c.isOriginal(o) && neverWanted && !c.home.preview {
			// The object was restored, and the input that calls for it may have yet to be.
			request.Always, request.Name = true, request.Name+", from a backup"
		}
	}
	return request, nil
}

// isOriginal is false of what has come from a backup.
func (c *Causes) isOriginal(o owned) bool {
	return o.Firsthand() || o.thing != "" && o.mark.Subject.UID == c.home.subject.owner.UID
}

// mayRecreate asks the brake whether an object may be deleted, to be created again.
func (c *Causes) mayRecreate(in *cluster, o owned) (bool, error) {
	// The brake's bounds depend on all that the workflow owns.
	if err := c.inventory.Loaded(c.home.reader); outcome.IsPending(err) {
		return false, err
	}
	request, err := c.explain(in, o, true)
	if err != nil {
		return false, err
	}
	// A tick is not braked, unless it is the first after an edit and would delete data.
	if c.home.timer != "" {
		if request.Cause = brake.Meant; c.afterEdit && c.brake.holdsData(o.Key) {
			request.Cause = brake.Edit
		}
	}
	request.Name += ", to be made again"
	return c.brake.Ask(request)[0], nil
}

// evidenceFor says what has changed since a run last wanted the object, and which input is most likely the reason.
func (c *Causes) evidenceFor(o owned, recreate bool) (e brake.Evidence, reason inputChange) {
	h, feedback := c.inputs.history, c.inputs.feedback
	last, wanted := c.home.applied.earlier[o.UID]
	if o.mark.Scope != "" {
		// A once does not apply its object in each run, so the last whole run counts as the last that wanted it.
		last, wanted = appliedObject{step: c.inputs.reading.Step, run: h.pruned}, h.pruned != 0
	}
	since := last.run
	if feedback {
		since = min(last.run, h.calm)
	}
	e.SubjectChanged = h.subjectChanged > since
	e.Wanted = wanted && (h.settled(feedback) || last.created || e.SubjectChanged && !feedback)
	if h.ticked > since {
		e.Relayed = h.tickCause
	}
	if !e.Wanted {
		e.Open, e.Reads = c.openCause(o), c.inputs.decides || feedback || recreate && c.inputs.answers > 0
		e.Untraced = !c.isOriginal(o) || o.mark.Subject.UID != c.home.subject.owner.UID ||
			h.basis != mark.Basis{} && o.thing == "" && len(c.storedBases()) == 0
		e.Reshaped = h.reshaped != 0 || h.basis.Reshaped(o.mark.Basis) || slices.ContainsFunc(c.storedBases(), h.basis.Reshaped)
		return e, reason
	}
	e.Reshaped = h.reshaped > last.run
	byStatus := h.wroteSelf == last.run && !e.SubjectChanged
	for _, change := range h.changes {
		direct := change.run > since && (change.Step <= last.step || feedback) && (change.Decides || recreate)
		if !direct && (!byStatus || change.run < last.run || change.follows) {
			continue
		}
		if reason.run == 0 || reason.follows && !change.follows {
			reason = change
		}
		e.InputChanged, e.OwnedChanged = e.InputChanged || !change.follows, e.OwnedChanged || change.follows
	}
	return e, reason
}

// Misreads reports whether runs choose their objects by a field that a CRD has lost. It asks once in a run.
func (c *Causes) Misreads() bool {
	if c.misreads == nil {
		c.misreads = new(c.askMisreads != nil && c.askMisreads())
	}
	return *c.misreads
}

// openCause is what may have led to the delete of an object that no run has wanted since the start.
func (c *Causes) openCause(o owned) brake.Cause {
	record := c.home.id.state.Record()
	if inherited := c.brake.keeper.Inherited(); inherited != brake.Meant {
		return inherited
	}
	if record.Brake.Doubted() || !o.mark.Elsewhere && !record.Owns(o.Key.GroupKind()) {
		return brake.Unknown
	}
	return brake.Meant
}

// storedBases gives each basis of the subject that is stored on one of its objects.
func (c *Causes) storedBases() []mark.Basis {
	if c.bases != nil {
		return c.bases
	}
	c.bases = []mark.Basis{}
	for _, o := range c.inventory.find(c.home.subject.key, anyObject) {
		var later mark.Basis
		_ = json.Unmarshal([]byte(o.Annotation(mark.BasisAnnotation)), &later) // Most have none.
		for _, basis := range []mark.Basis{o.mark.Basis, later} {
			if basis != (mark.Basis{}) && o.mark.Subject.UID == c.home.subject.owner.UID && !slices.Contains(c.bases, basis) {
				c.bases = append(c.bases, basis)
			}
		}
	}
	return c.bases
}

// RecordBasis stores the subject's present basis on one of its objects, if any of them holds data. After a restart
// that tells a field which was edited away from one that the subject's CRD has dropped.
func (c *Causes) RecordBasis(ctx context.Context) error {
	h, recorded := c.inputs.history, *c.recorded
	sameGeneration := func(other mark.Basis) bool { return other[0] == h.basis[0] }
	if c.home.preview || h.basis == (mark.Basis{}) || recorded == h.basis || h.reshaped != 0 && sameGeneration(recorded) {
		return nil
	}
	data := c.inventory.find(c.home.subject.key, func(o *kube.Object) bool {
		return c.brake.holdsData(o.Key) && c.home.applied.current[o.UID].run == h.run
	})
	c.bases = nil // The run's own writes may have changed them.
	if len(data) > 0 && (len(c.storedBases()) > 0 || recorded != mark.Basis{}) && !slices.ContainsFunc(c.bases, sameGeneration) {
		o := data[0].Object
		resource, err := c.home.reader.Resource(o.Kind())
		if err == nil {
			text, _ := json.Marshal(h.basis) // Numbers always marshal.
			change := map[string]any{"annotations": map[string]any{mark.BasisAnnotation: string(text)}}
			_, err = c.home.cache.Patch(kube.Bookkeeping(ctx), metadataPatch(c.home.id.manager, resource, o, change))
		}
		if err != nil && !isRefusedForGood(err) {
			return failed("annotate", resource, o.Key, err)
		}
	}
	*c.recorded = h.basis
	return nil
}
