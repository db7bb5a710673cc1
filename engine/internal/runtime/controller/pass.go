package controller

import (
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A pass is one turn of a worker on one key, looking at one of its tracks.
type pass struct {
	*workflow
	subject *subject
	track   *track
	env     *expression.Env
	// journal is nil until it is opened, and stays so if there is no use for one.
	journal *statesecret.Journal
}

func (w *workflow) work(s *subject, why news) (found standing) {
	p := pass{workflow: w, subject: s, track: s.main, env: &expression.Env{Now: w.clock.Now, Secrets: &secret.Set{}}}
	s.heard.add(why)
	if s.key != upkeepKey {
		<-w.started
	}
	err := interpreter.Guard(func() error {
		switch s.key {
		case upkeepKey:
			p.keepUp()
		case noSubject:
			found = p.visitWorkflow(why)
		default:
			found = p.visit(why)
		}
		return nil
	})
	if err != nil {
		// Whichever track it was, the retry takes them all up afresh.
		s.closeTimers()
		p.conclude(p.begin(nil, kube.Resource{}, false), resultOf(err))
	}
	if found != present && s.key != upkeepKey {
		p.answerRequests(p.requests.waitingFor(s.key), nil)
	}
	if found == departed {
		w.keeper.Forget(s.key)
		w.cluster.Forget(s.key)
	}
	if s.key != upkeepKey {
		s.vetted = w.vet(s, found)
	}
	w.summarize(s, found)
	return found
}

func (p pass) on(t *track) pass {
	p.track = t
	return p
}

func (p *pass) openJournal() (err error) {
	if p.journal == nil && (p.program.Durable || p.progressStore.Has(p.subject.key)) {
		p.journal, err = p.progressStore.Open(p.ctx, p.subject.key)
	}
	return err
}

func (p pass) begin(self *kube.Object, resource kube.Resource, leaving bool) *ownership.Session {
	r := ownership.Run{
		Subject: self, Resource: resource, Leaving: leaving, Timer: p.track.timer, AfterEdit: p.track.afterEdit,
		Reader: p.track.reader, Memory: &p.track.memory, Secrets: p.env.Secrets, Guard: &p.subject.guard,
	}
	key, queue, why := p.subject.key, p.queue, p.subject.heard
	if key != upkeepKey {
		r.Key = key
	}
	// By then the subject's record may have been forgotten, and what was heard of it.
	why.woken, why.arrived = true, false
	if r.Asker = (hold.Asker{Subject: key, Timer: r.Timer, Wake: p.track.alarm}); r.Timer == "" {
		r.Asker.Wake = func() { queue.add(key, why) }
	}
	if p.journal != nil {
		r.Journal = p.journal
	}
	return p.cluster.Begin(r)
}

func (p pass) setting(session *ownership.Session) interpreter.Setting {
	setting := interpreter.Setting{Program: p.program, Session: session.ForSteps(), Env: p.env, Calls: &p.track.calls, Dial: p.dial, TimeStep: p.metrics.TimeStep, Recompile: compile.Finally}
	if p.journal != nil {
		setting.Journal = p.journal
		if p.subject.unstamped {
			setting.MayBeginOnce = func() error { return p.mayBeginOnce(session) }
		}
	}
	if p.program.HasSubjects() == (p.subject.key != noSubject) {
		setting.Crons = p.program.Crons
	}
	return setting
}

// save stores the progress of a run that has stopped. A run whose progress is not stored may not prune.
func (p pass) save(session *ownership.Session, result interpreter.Result) interpreter.Result {
	err := session.Status().Save(p.ctx)
	result.Proven = result.Proven && err == nil
	return and(result, err)
}
