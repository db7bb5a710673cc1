package controller

import (
	"log/slog"
	"time"

	"flowd.dev/flowd/engine/internal/cluster"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/outcome"
	"flowd.dev/flowd/engine/internal/run"
)

// pausedAnnotation, set to "true" on a subject, does for it what suspend does for the workflow.
const pausedAnnotation = "flowd.dev/paused"

// visit sees to a key that is, or may once have been, a subject.
func (p pass) visit(why news) standing {
	found, err := p.find()
	self := found.object
	switch {
	case self == nil && err == nil:
		return p.confirmDeparture()
	case err == nil && !why.woken && self.Version == p.subject.echo:
		return present
	case self != nil && self.Terminating() && p.replacesNothing(self):
		return p.leave(self, found.resource)
	case err != nil:
		// An object whose `where` fails has not been shown to match, nor to have left.
		p.conclude(p.begin(self, found.resource, false), resultOf(err))
		return undecided
	}
	if !p.replacesNothing(self) {
		// The subject that this flowd knew was deleted. That is no restore, so the newcomer inherits nothing.
		if p.leave(nil, found.resource) == departed {
			p.wake(p.subject.key)
		}
		return undecided
	}
	p.subject.uid, p.subject.tornDown = self.UID, false
	p.reconcile(p.begin(self, found.resource, false), found.resync)
	return present
}

func (p pass) replacesNothing(self *kube.Object) bool {
	return p.subject.uid == "" || p.subject.uid == self.UID
}

func (p pass) reconcile(session *cluster.Session, resync time.Duration) {
	if err := session.ProtectKept(p.ctx); err != nil {
		p.conclude(session, resultOf(err))
		return
	}
	self := session.Subject()
	if p.program.Suspend || self != nil && self.Annotation(pausedAnnotation) == "true" {
		p.rest(session)
		return
	}
	result := run.Steps(p.ctx, p.program, p.program.Steps, session, p.env)
	if result.Proven {
		result = and(result, session.Prune(p.ctx))
	}
	if result.Kind != outcome.Pending {
		result = and(result, session.HoldIfNeeded(p.ctx))
	}
	if resync > 0 {
		result.WakeAt = earliest(result.WakeAt, p.clock.Now().Add(resync))
	}
	p.conclude(session, p.writeStatus(session, result))
}

// rest leaves a paused subject alone, its status included.
func (p pass) rest(session *cluster.Session) {
	if paused := (report{kind: outcome.Waiting, reason: "Paused"}); !p.program.Suspend && p.subject.isNews(paused) {
		session.Log(slog.LevelInfo, "paused")
	}
	p.subject.stopTimers()
	p.subject.reader.Commit()
}
