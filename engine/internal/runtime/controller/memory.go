package controller

import (
	"cmp"
	"log/slog"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// This file decides whose the progress under a subject's name is: its own, its own from before a restore, or a namesake's.

var errMemoryMissing = outcome.Waitf("MemoryMissing",
	"the subject has had once steps, and flowd's memory of them has not arrived; restore flowd's state Secrets, or start it afresh with flowd approve")

// takeUpProgress opens the journal. If the subject has to wait, it also returns the session that asked.
func (p *pass) takeUpProgress(found match) (*ownership.Session, interpreter.Result) {
	if err := p.openJournal(); err != nil || p.journal == nil {
		return nil, resultOf(err)
	}
	self := found.object
	afresh := p.lacksMemory(self)
	if afresh {
		// A restore may have brought it since the start.
		if err := p.progressStore.Look(p.ctx, self.Key); err != nil {
			return nil, resultOf(err)
		}
		p.journal = nil
		if err := p.openJournal(); err != nil {
			return nil, resultOf(err)
		}
		afresh = p.lacksMemory(self)
	}
	if afresh {
		_, _ = p.ownReader().Get(kube.Secrets, p.progressStore.Key(self.Key))
		session := p.begin(self, found.resource, false)
		if !session.Brake().Ask(p.cluster.AfreshRequest(self))[0] {
			return session, resultOf(errMemoryMissing)
		}
	}
	if result := p.settleOwnership(found); result.Kind != outcome.Finished {
		return nil, result
	}
	if afresh {
		p.journal.Progress().Origin, p.subject.unstamped = self.UID+"."+self.Version, false
		p.begin(self, found.resource, false).Log(slog.LevelInfo, "starting afresh")
		return nil, resultOf(p.journal.Save(p.ctx))
	}
	return nil, interpreter.Result{}
}

// settleOwnership gives a restored subject its progress back. A namesake's gets what it is owed, and is then dropped.
func (p pass) settleOwnership(found match) interpreter.Result {
	stored, self := p.journal.Progress(), mark.SubjectOf(found.object)
	if err := p.inherit(found.object); err != nil {
		return resultOf(err)
	}
	if stored.Subject.UID != "" && stored.Subject.UID != self.UID {
		session := p.begin(nil, found.resource, true)
		result := p.save(session, interpreter.Steps(p.ctx, p.setting(session), interpreter.Gone))
		p.announceNoticed(session, &result)
		if result.Kind != outcome.Finished {
			return result
		}
		if err := p.dropProgress(""); err != nil {
			return resultOf(err)
		}
	}
	if stored.Left && found.doubt == nil {
		// It came back before it was cleared. Its onces start afresh, as they would have a moment later.
		err := p.begin(found.object, found.resource, true).Cleaner().ClearFired(p.ctx)
		if err == nil {
			err = p.dropProgress(stored.Origin)
		}
		if err != nil {
			return resultOf(err)
		}
	}
	if stored.Subject = self; stored.Released && found.doubt == nil {
		stored.Released = false
		if err := p.journal.Save(p.ctx); err != nil {
			return resultOf(err)
		}
	}
	return resultOf(p.journal.Claim(p.ctx))
}

// lacksMemory reports whether a subject, which may be nil, shows that it has once memory which the journal does not hold.
func (p pass) lacksMemory(self *kube.Object) bool {
	origin, _ := mark.OriginOf(self, p.id.StampName())
	// A preview from files may be given subjects without flowd's state.
	if origin == "" || len(p.program.Onces)+len(p.program.TeardownOnces) == 0 || p.program.Preview != nil && p.amnesiac {
		return false
	}
	stored := p.journal.Progress()
	if stored.Subject.UID == self.UID {
		return stored.Origin == "" && len(stored.Onces) == 0
	}
	return !p.isHeir(self)
}

// isHeir reports whether a subject is a restored copy of the one that the progress names.
func (p pass) isHeir(self *kube.Object) bool {
	stored := p.journal.Progress()
	if self == nil || stored.Subject.UID == "" || stored.Subject.UID == self.UID {
		return false
	}
	if origin, stamped := mark.OriginOf(self, p.id.StampName()); stamped {
		return origin != "" && slices.Contains([]string{stored.Origin, stored.Subject.UID, mark.AnyOrigin}, origin)
	}
	// A new subject has no finalizer yet. And progress that never had a stamp is restored only along with its subject.
	_, restored := p.journal.Restored()
	return p.cluster.Finalizes(self) || restored && stored.Origin == ""
}

func (p pass) inherit(self *kube.Object) error {
	if !p.isHeir(self) {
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

// dropProgress keeps only the origin, if one is given, and the objects in other clusters that have yet to go.
func (p pass) dropProgress(origin string) error {
	if p.journal == nil {
		return nil
	}
	stored := p.journal.Progress()
	*stored = progress.Progress{Subject: stored.Subject, Origin: origin, Elsewhere: stored.Elsewhere}
	return p.journal.Save(p.ctx)
}

// keepOnces cuts the progress of a subject that an edit lets go down to what its onces remember.
func (p pass) keepOnces(self *kube.Object) error {
	if self == nil || p.journal == nil || len(p.journal.Progress().Onces) == 0 {
		return nil
	}
	stored := p.journal.Progress()
	*stored = progress.Progress{Subject: stored.Subject, Origin: stored.Origin, Kinds: stored.Kinds, Onces: stored.Onces, Released: true}
	return p.journal.Save(p.ctx)
}

// isReleased reports whether that has been done for a subject, which may be nil.
func (p pass) isReleased(self *kube.Object) bool {
	return self != nil && !self.Terminating() && p.journal != nil && p.journal.Progress().Released && p.journal.Progress().Subject.UID == self.UID
}

// stamp shows on the subject that it has once memory. The progress must have been stored.
func (p pass) stamp(session *ownership.Session) error {
	if p.journal == nil || session.Subject() == nil {
		return nil
	}
	stored := p.journal.Progress()
	// Progress has no origin only if it has not changed since a release that had no stamps. A finalizer does nearly as well.
	if stored.Origin == "" && (len(stored.Onces) == 0 || p.cluster.Finalizes(session.Subject())) {
		return nil
	}
	stored.Origin = cmp.Or(stored.Origin, stored.Subject.UID)
	if err := p.journal.Save(kube.Bookkeeping(p.ctx)); err != nil {
		return err
	}
	return session.Stamps().SetMemory(p.ctx, stored.Origin)
}

// mayBeginOnce stops a subject that was restored with no stamp from doing again what it may have done.
func (p pass) mayBeginOnce(session *ownership.Session) error {
	if stored := p.journal.Progress(); !p.subject.unstamped || stored.Origin != "" || len(stored.Onces) > 0 {
		return nil
	}
	return cmp.Or(session.Stamps().SetMemory(p.ctx, mark.AnyOrigin), errMemoryMissing)
}

// hasCopiedFinalizer reports whether a subject has the engine's finalizer, though flowd has never written to it.
func (p pass) hasCopiedFinalizer(self *kube.Object) bool {
	return !self.Firsthand() && p.program.Preview == nil && slices.Contains(self.Finalizers(), p.id.Finalizer())
}
