package ownership

import (
	"cmp"
	"encoding/json"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// requestFor starts the request to delete an object of this session's cluster.
func (s *Session) requestFor(o *kube.Object, cause brake.Cause) hold.Request {
	request := hold.Request{ID: o.UID, Object: o.Key, Name: o.Key.String(), Cause: cause, Elsewhere: s.home != nil}
	if request.Elsewhere {
		request.Name += " in the cluster of Secret " + s.farName
	}
	request.Name = s.Mask(request.Name)
	return request
}

// explain gives the request to prune or recreate an object of this session's cluster, with its cause.
func (s *Session) explain(o owned, recreate bool) (hold.Request, error) {
	home := cmp.Or(s.home, s)
	evidence, change := home.evidenceFor(o, recreate)
	if evidence.SubjectChanged && home.config.Keeper.Bounds().HoldsData(o.Key.GroupKind()) {
		// A write also drops the fields that the subject's CRD has lost, whatever else it changes.
		evidence.Reshaped = evidence.Reshaped || home.Misreads()
	}
	if brake.Attribute(evidence) != brake.Meant {
		var err error
		if evidence.NamespaceGoing, err = s.namespaceGoing(o.Key.Namespace); err != nil {
			return hold.Request{}, err
		}
	}
	request := s.requestFor(o.Object, brake.Attribute(evidence))
	request.Recreate, request.Exempt = recreate, evidence.NamespaceGoing || home.run.Leaving
	if request.Cause == brake.Input {
		request.Detail, request.ChangeID = change.what, change.id
		if change.where.Kind != "" {
			request.Changes = []brake.Change{change.where}
		}
	}
	if request.Cause == brake.Unknown {
		// Any of these may have changed, and another shard may have yet to hear of it.
		request.Changes = home.read.queries
		if !o.Firsthand() && home.run.Memory.applied[o.UID].run == 0 && !home.config.Preview {
			// What calls for it may have yet to be restored.
			request.Always, request.Name = true, request.Name+", from a backup"
		}
	}
	return request, nil
}

// evidenceFor also returns the first change of input that may be the reason.
func (s *Session) evidenceFor(o owned, recreate bool) (e brake.Evidence, reason inputChange) {
	t := &s.run.Memory.trail
	last, wanted := s.run.Memory.applied[o.UID]
	if o.mark.Scope != "" {
		// A once is not repeated, so the last whole run stands for the last time that it had nothing to do.
		last, wanted = appliedObject{step: s.read.reading.Step, run: t.pruned}, t.pruned != 0
	}
	since := last.run
	if s.config.Feedback {
		since = min(last.run, t.calm)
	}
	e.SubjectChanged = t.subjectChanged > since
	e.Wanted = wanted && (t.rested(s.config.Feedback) || last.created || e.SubjectChanged && !s.config.Feedback)
	if t.ticked > since {
		e.Relayed = t.tickCause
	}
	if !e.Wanted {
		e.Open, e.Reads = s.openCause(o), s.read.decides || s.config.Feedback || recreate && s.read.answers > 0
		e.Untraced = !o.Firsthand() || o.mark.Subject.UID != s.run.Owner.UID || t.basis != mark.Basis{} && len(s.storedBases()) == 0
		e.Reshaped = t.reshaped != 0 || t.basis.Reshaped(o.mark.Basis) || slices.ContainsFunc(s.storedBases(), t.basis.Reshaped)
		return e, reason
	}
	e.Reshaped = t.reshaped > last.run
	byStatus := t.wroteSelf == last.run && !e.SubjectChanged
	for _, c := range t.changes {
		direct := c.run > since && (c.Step <= last.step || s.config.Feedback) && (c.Decides || recreate)
		if !direct && (!byStatus || c.run < last.run || c.follows) {
			continue
		}
		if reason.run == 0 || reason.follows && !c.follows {
			reason = c
		}
		e.InputChanged, e.OwnedChanged = e.InputChanged || !c.follows, e.OwnedChanged || c.follows
	}
	return e, reason
}

// Misreads reports whether runs choose by a field that the schemas have lost. It asks once in a run.
func (s *Session) Misreads() bool {
	if s.misreads == nil {
		s.misreads = new(s.config.Misreads != nil && s.config.Misreads())
	}
	return *s.misreads
}

// openCause is what may have led to the delete of an object that no run has wanted since the start.
func (s *Session) openCause(o owned) brake.Cause {
	record := s.config.State.Record()
	if inherited := s.config.Keeper.Inherited(); inherited != brake.Meant {
		return inherited
	}
	if record.Brake.Doubted() || !o.mark.Elsewhere && !record.Owns(o.Key.GroupKind()) {
		return brake.Unknown
	}
	return brake.Meant
}

// namespaceGoing is false where that cannot be told.
func (s *Session) namespaceGoing(name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	key := kube.Namespaces.Key("", name)
	// If the run has seen it go, flowd's own watch may not have yet.
	namespace := s.run.Reader.Peek(kube.Namespaces, key)
	if namespace == nil && s.home == nil {
		var err error
		if namespace, err = s.run.Reader.In(s.config.Own).Get(kube.Namespaces, key); outcome.IsPending(err) {
			return false, err
		}
	}
	return namespace != nil && namespace.Terminating(), nil
}

// storedBases are those on the subject's objects.
func (s *Session) storedBases() []mark.Basis {
	if s.bases != nil {
		return s.bases
	}
	s.bases = []mark.Basis{}
	for _, o := range s.inventory.of(s.run.Key, spareNone) {
		var later mark.Basis
		_ = json.Unmarshal([]byte(o.Annotation(mark.BasisAnnotation)), &later) // Most have none.
		for _, basis := range []mark.Basis{o.mark.Basis, later} {
			if basis != (mark.Basis{}) && o.mark.Subject.UID == s.run.Owner.UID && !slices.Contains(s.bases, basis) {
				s.bases = append(s.bases, basis)
			}
		}
	}
	return s.bases
}

// Ask puts requests to the brake, and reports for each whether it may go ahead now.
func (s *Session) Ask(requests ...hold.Request) []bool {
	if s.home != nil {
		return s.home.Ask(requests...)
	}
	for _, request := range requests {
		put(&s.asked, request.ID, true)
	}
	return s.config.Keeper.Ask(s.run.Asker, requests...)
}

// withdraw takes back the earlier requests that this run has shown to be over.
func (s *Session) withdraw(ending outcome.Kind) {
	whole := s.judged || s.run.Timer != "" && ending != outcome.Pending
	s.config.Keeper.Retain(s.run.Asker.Subject, func(timer string, request hold.Request) bool {
		switch {
		case timer != s.run.Timer, s.asked[request.ID]:
			return true
		case whole, s.run.Memory.applied[request.ID].run == s.run.Memory.trail.run:
			return false
		}
		return request.Elsewhere || request.Always || s.inventory.holds(s.run.Key, request.Object, request.ID)
	})
}

// Vetted reports whether the runs since the start have accounted for each object that a subject's reconcile owns.
func (w *Workflow) Vetted(subject kube.Key, m *Memory) bool {
	rested := m.trail.rested(w.config.Feedback)
	if rested && m.trail.pruned == m.trail.run {
		return true
	}
	return !w.inventory.hasElsewhere(subject) && !w.inventory.hasBesides(subject, func(o *kube.Object) bool {
		return rested && m.applied[o.UID].run != 0 || mark.Kept(o) || wasFired(o)
	})
}
