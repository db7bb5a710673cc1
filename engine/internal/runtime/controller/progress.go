package controller

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A subjectProgress is the progress that is stored under a subject's name, during one visit. It may be the subject's
// own, its own from before a restore, or that of a namesake: an earlier object of the same name.
type subjectProgress struct {
	ctx     context.Context
	store   *statesecret.ProgressStore
	program *program.Program
	start   *startup
	log     *slog.Logger
	// finalizes reports whether an object has one of the workflow's finalizers.
	finalizes func(*kube.Object) bool

	subject *subject
	// journal is nil until open is called, and stays nil if the workflow has no use for one.
	journal *statesecret.Journal
}

func (p *subjectProgress) exists() bool { return p.store.Has(p.subject.key) }

func (p *subjectProgress) open() (err error) {
	if p.journal == nil && (p.program.Durable || p.exists()) {
		p.journal, err = p.store.Open(p.ctx, p.subject.key)
	}
	return err
}

// originOf returns the origin that a subject's stamp names, and whether it has a stamp. The subject may be nil.
func (p *subjectProgress) originOf(self *kube.Object) (origin string, stamped bool) {
	return mark.OriginOf(self, mark.WorkflowOf(p.program).StampName())
}

// stateless is true in a preview from files, which may be given subjects without flowd's state.
func (p *subjectProgress) stateless() bool { return p.program.Preview != nil && p.start.stateLost }

// lacksMemory reports whether a subject's stamp shows that it has once memory which the journal does not hold.
func (p *subjectProgress) lacksMemory(self *kube.Object) bool {
	origin, _ := p.originOf(self)
	if origin == "" || len(p.program.Onces)+len(p.program.TeardownOnces) == 0 && !p.program.OwnsThings || p.stateless() {
		return false
	}
	if stored := p.journal.Progress(); stored.Subject.UID == self.UID {
		return stored.Origin == "" && len(stored.Onces) == 0
	}
	return !p.isRestoredCopy(self)
}

// isRestoredCopy reports whether a subject is a copy, from a backup, of the one that the progress names.
func (p *subjectProgress) isRestoredCopy(self *kube.Object) bool {
	stored := p.journal.Progress()
	if self == nil || stored.Subject.UID == "" || stored.Subject.UID == self.UID {
		return false
	}
	if origin, stamped := p.originOf(self); stamped {
		return origin != "" && slices.Contains([]string{stored.Origin, stored.Subject.UID, mark.AnyOrigin}, origin)
	}
	// A new subject has no finalizer yet. And progress that never had a stamp is restored only along with its subject.
	_, restored := p.journal.Restored()
	return p.finalizes(self) || restored && stored.Origin == ""
}

// restored returns the UID of the progress Secret if that came from a backup, and no subject has claimed it.
func (p *subjectProgress) restored() (uid string, unclaimed bool) {
	if p.journal == nil || p.stateless() {
		return "", false
	}
	return p.journal.Restored()
}

// hasCopiedFinalizer reports whether a subject has the engine's finalizer, though flowd has never written to it.
func (p *subjectProgress) hasCopiedFinalizer(self *kube.Object) bool {
	return !self.Firsthand() && p.program.Preview == nil &&
		slices.Contains(self.Finalizers(), mark.WorkflowOf(p.program).Finalizer())
}

// inherit gives the progress to a subject that is a restored copy of its owner.
func (p *subjectProgress) inherit(self *kube.Object) error {
	if !p.isRestoredCopy(self) {
		return nil
	}
	stored := p.journal.Progress()
	if len(stored.Onces) > 0 {
		stored.Origin = cmp.Or(stored.Origin, stored.Subject.UID)
	}
	stored.Former, stored.Subject, p.subject.unstamped = stored.Subject.UID, mark.SubjectOf(self), false
	if err := p.journal.Save(p.ctx); err != nil {
		return err
	}
	p.log.Info("took up the restored progress", "subject", self.Key.String())
	return nil
}

// openLeaving opens the progress for a subject that is leaving, which is nil if it is gone. A namesake's once memory
// is dropped, but its unfinished firings are kept, so that their finally steps still run.
func (p *subjectProgress) openLeaving(self *kube.Object) error {
	if err := p.open(); p.journal == nil || self == nil {
		return err
	}
	err, stored := p.inherit(self), p.journal.Progress()
	if stored.Subject.UID != self.UID {
		maps.DeleteFunc(stored.Onces, func(_ string, once *progress.Once) bool { return once.Firing == nil })
	}
	stored.Subject = mark.SubjectOf(self)
	return err
}

// drop keeps only the origin that is given, and the lists of what has yet to be deleted elsewhere or given up.
func (p *subjectProgress) drop(origin string) error {
	if p.journal == nil {
		return nil
	}
	stored := p.journal.Progress()
	*stored = progress.Progress{
		Subject: stored.Subject, Origin: origin, Elsewhere: stored.Elsewhere, Shares: stored.Shares, Things: stored.Things,
	}
	return p.journal.Save(p.ctx)
}

func (p *subjectProgress) hasOnces() bool {
	return p.journal != nil && len(p.journal.Progress().Onces) > 0
}

// hasUnnoted reports whether the subject may lack something that the teardown needs of the answer to a once's request.
func (p *subjectProgress) hasUnnoted() bool { return p.journal != nil && p.journal.Progress().Unnoted }

// markNoted records that a reconcile has had its chance to put those answers on the subject.
func (p *subjectProgress) markNoted() error {
	if p.journal == nil {
		return nil
	}
	stored := p.journal.Progress()
	if !stored.Unnoted && len(stored.Answered) == 0 {
		return nil
	}
	stored.Unnoted, stored.Answered = false, nil
	return p.journal.Save(kube.Bookkeeping(p.ctx))
}

// markLeft records that a subject which could match again has been torn down. It comes before the deletes.
func (p *subjectProgress) markLeft(self *kube.Object) error {
	// A once that was cut short is forgotten, and then only the origin shows that it may have made objects.
	if self == nil || self.Terminating() || p.journal == nil || !p.hasOnces() && p.journal.Progress().Origin == "" {
		return nil
	}
	stored := p.journal.Progress()
	stored.Left, stored.Origin = true, cmp.Or(stored.Origin, stored.Subject.UID)
	// These were waiting for the subject to come back, and it is now too late for them to go on.
	maps.DeleteFunc(stored.Onces, func(_ string, once *progress.Once) bool { return once.Firing != nil })
	return p.journal.Save(p.ctx)
}

// markStuck stores what may be lost while a subject is slow to go, also for a workflow that otherwise stores no progress.
// overdue may be nil.
func (p *subjectProgress) markStuck(self *kube.Object, orphaning bool, overdue *progress.Overdue) (err error) {
	if p.journal == nil {
		if p.journal, err = p.store.Open(p.ctx, p.subject.key); err != nil {
			return err
		}
	}
	stored := p.journal.Progress()
	before := stored.Overdue
	stored.Subject, stored.Orphaning, stored.Overdue = mark.SubjectOf(self), orphaning, cmp.Or(before, overdue)
	if err = p.journal.Save(kube.Bookkeeping(p.ctx)); err != nil {
		stored.Overdue = before
	}
	return err
}

// isOrphaning reports whether markStuck has stored that of the subject with this UID.
func (p *subjectProgress) isOrphaning(uid string) bool {
	return p.journal != nil && p.journal.Progress().Orphaning && p.journal.Progress().Subject.UID == uid
}

// overdue returns the teardown that markStuck has stored, once the subject has been let go. self may be nil, or a namesake.
// An error gives nil, as whatever is done instead comes across it again.
func (p *subjectProgress) overdue(self *kube.Object) *progress.Overdue {
	if !p.exists() || p.open() != nil || p.finalizes(self) && p.belongsTo(self) {
		return nil
	}
	return p.journal.Progress().Overdue
}

// markReleased cuts the progress of a subject that an edit lets go down to what its onces remember, and the things that it had.
func (p *subjectProgress) markReleased(self *kube.Object) error {
	if self == nil || p.journal == nil || !p.hasOnces() && len(p.journal.Progress().Things) == 0 {
		return nil
	}
	stored := p.journal.Progress()
	*stored = progress.Progress{
		Subject: stored.Subject, Origin: stored.Origin, Kinds: stored.Kinds, Onces: stored.Onces, Things: stored.Things, Released: true,
	}
	return p.journal.Save(p.ctx)
}

// isReleased reports whether markReleased has kept the memory of this very subject, which may be nil.
func (p *subjectProgress) isReleased(self *kube.Object) bool {
	return self != nil && !self.Terminating() && p.belongsTo(self) && p.journal.Progress().Released
}

func (p *subjectProgress) belongsTo(self *kube.Object) bool {
	return p.journal != nil && p.journal.Progress().Subject.UID == self.UID
}

// stamp shows on the subject that it has once memory. The progress must have been stored first.
func (p *subjectProgress) stamp(session *ownership.Session) error {
	if p.journal == nil || session.Subject() == nil {
		return nil
	}
	stored := p.journal.Progress()
	// Memory with no origin dates from a release without stamps. A finalizer identifies its subject nearly as well.
	if stored.Origin == "" && (!p.hasOnces() || p.finalizes(session.Subject())) {
		return nil
	}
	stored.Origin = cmp.Or(stored.Origin, stored.Subject.UID)
	if err := p.journal.Save(kube.Bookkeeping(p.ctx)); err != nil {
		return err
	}
	return session.Stamps.SetMemory(p.ctx, stored.Origin)
}

// mayBeginOnce stops a subject that was restored without a stamp from doing again what it may have done before.
func (p *subjectProgress) mayBeginOnce(session *ownership.Session) error {
	if !p.subject.unstamped || p.journal.Progress().Origin != "" || p.hasOnces() {
		return nil
	}
	return cmp.Or(session.Stamps.SetMemory(p.ctx, mark.AnyOrigin), errMemoryMissing)
}

var errMemoryMissing = outcome.Waitf("MemoryMissing", "the subject has had once steps or things outside the cluster, and flowd's memory of them "+
	"has not arrived; restore flowd's state Secrets, or start it afresh with flowd approve")

// A memoryCheck makes sure, before any step runs, that a subject has its own once memory and nobody else's.
type memoryCheck struct {
	// own is the cache of flowd's own identity.
	own *cache.Cache
}

// open opens the progress of a subject that matches. If its steps must not run yet, it returns a run that says why.
func (m memoryCheck) open(v *visit, found trigger.Match) (stopped *run) {
	p, self := &v.progress, found.Object
	stopUnlessFinished := func(result interpreter.Result) *run {
		if result.Kind != outcome.Finished {
			stopped = v.begin(self, found.Resource)
			stopped.result = result
		}
		return stopped
	}
	afresh, err := m.reopenIfMissing(p, self)
	if err != nil || p.journal == nil {
		return stopUnlessFinished(resultOf(err))
	}
	if afresh {
		// Reading the Secret wakes the subject when a restore brings it.
		_, _ = v.subject.main.reader.In(m.own).Get(kube.Secrets, p.store.Key(self.Key))
		if r := v.begin(self, found.Resource); !r.session.Brake.Ask(v.objects.AfreshRequest(self))[0] {
			return r.add(errMemoryMissing)
		}
	}
	if result := m.claim(v, found); result.Kind != outcome.Finished || !afresh {
		return stopUnlessFinished(result)
	}
	p.journal.Progress().Origin, v.subject.unstamped = self.UID+"."+self.Version, false
	v.begin(self, found.Resource).session.Log(slog.LevelInfo, "starting afresh")
	return stopUnlessFinished(resultOf(p.journal.Save(v.ctx)))
}

// reopenIfMissing opens the progress. If that lacks the subject's memory it asks the server again, as a restore may
// have brought the Secret since the start. It reports whether the memory is still missing.
func (memoryCheck) reopenIfMissing(p *subjectProgress, self *kube.Object) (missing bool, err error) {
	if err := p.open(); err != nil || p.journal == nil || !p.lacksMemory(self) {
		return false, err
	}
	if err := p.store.Look(p.ctx, self.Key); err != nil {
		return false, err
	}
	p.journal = nil
	if err := p.open(); err != nil {
		return false, err
	}
	return p.lacksMemory(self), nil
}

// claim makes the progress the subject's own. A restored subject gets it back. If it is a namesake's, the unfinished
// finally steps in it are run, and then it is dropped.
func (memoryCheck) claim(v *visit, found trigger.Match) interpreter.Result {
	p, self := &v.progress, mark.SubjectOf(found.Object)
	stored, err := p.journal.Progress(), p.inherit(found.Object)
	if err == nil && stored.Subject.UID != "" && stored.Subject.UID != self.UID {
		r := v.beginLeaving(nil, found.Resource)
		r.steps(interpreter.Gone)
		r.save()
		if r.reporter().noticed(&r.result); !r.finished() {
			return r.result
		}
		if err = r.session.Cleaner().ReleaseKept(v.ctx, stored.Subject); err == nil {
			err = p.drop("")
		}
	}
	if err == nil && stored.Left && found.Doubt == nil {
		// It came back before its clean-up had ended. Its onces start afresh, as they would have a moment later.
		cleaner := v.beginLeaving(found.Object, found.Resource).session.Cleaner()
		if _, err = cleaner.Clear(v.ctx, ownership.Departure{Present: true, OnlyFired: true}); err == nil {
			err = p.drop(stored.Origin)
		}
	}
	if err != nil {
		return resultOf(err)
	}
	if stored.Subject = self; stored.Released && found.Doubt == nil {
		stored.Released = false
		if err := p.journal.Save(v.ctx); err != nil {
			return resultOf(err)
		}
	}
	return resultOf(p.journal.Claim(v.ctx))
}

// resultOf is the result of a run that has done nothing but meet this error, which may be nil.
func resultOf(err error) interpreter.Result {
	var r run
	return r.add(err).result
}
