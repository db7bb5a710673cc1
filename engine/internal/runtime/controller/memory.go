package controller

import (
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/store/mark"
)

var errMemoryMissing = outcome.Waitf("MemoryMissing", "the subject has had once steps, and flowd's memory of them "+
	"has not arrived; restore flowd's state Secrets, or start it afresh with flowd approve")

// A memoryCheck makes sure, before any step runs, that a subject has its own once memory and nobody else's.
type memoryCheck struct {
	// own is the cache of flowd's own identity.
	own *cache.Cache
}

// open opens the progress of a subject that matches. If its steps must not run yet, it returns a run that says why.
func (m memoryCheck) open(v *visit, found trigger.Match) (stopped *run) {
	p, self := &v.progress, found.Object
	stop := func(result interpreter.Result) *run {
		if result.Kind != outcome.Finished {
			stopped = v.begin(self, found.Resource)
			stopped.result = result
		}
		return stopped
	}
	afresh, err := m.reopenIfMissing(p, self)
	if err != nil || p.journal == nil {
		return stop(resultOf(err))
	}
	if afresh {
		// Reading the Secret wakes the subject when a restore brings it.
		_, _ = v.subject.main.reader.In(m.own).Get(kube.Secrets, p.store.Key(self.Key))
		if r := v.begin(self, found.Resource); !r.session.Brake().Ask(v.objects.AfreshRequest(self))[0] {
			return r.add(errMemoryMissing)
		}
	}
	if result := m.claim(v, found); result.Kind != outcome.Finished || !afresh {
		return stop(result)
	}
	p.journal.Progress().Origin, v.subject.unstamped = self.UID+"."+self.Version, false
	v.begin(self, found.Resource).session.Log(slog.LevelInfo, "starting afresh")
	return stop(resultOf(p.journal.Save(v.ctx)))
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
		err = p.drop("")
	}
	if err == nil && stored.Left && found.Doubt == nil {
		// It came back before its clean-up had ended. Its onces start afresh, as they would have a moment later.
		if err = v.beginLeaving(found.Object, found.Resource).session.Cleaner().ClearFired(v.ctx); err == nil {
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
