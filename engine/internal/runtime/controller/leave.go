package controller

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// namespacePatience is how long a subject may hold up the deletion of its namespace.
const namespacePatience = 10 * time.Minute

// confirmDeparture sees to a key that no trigger's cache matches. A watch reports an object that is deleted
// and one that stops matching alike, and may lag, so only the server can say what became of it.
func (p pass) confirmDeparture() standing {
	// Where a reply was lost and a watch had a gap, a finalizer was added unseen.
	mayBeHeld := p.subject.heard.finalized || p.subject.uid != "" && len(p.state.Record().Finalizers) > 0
	if !mayBeHeld && !p.cluster.Owns(p.subject.key) && !p.progressStore.Has(p.subject.key) {
		return departed
	}
	p.track.takeTurn(nil, true)
	// Should it match again, it needs a run whatever its version.
	p.track.version = ""
	resource, live, err := p.getLive()
	doubted, byEdit := false, false
	if err == nil && live != nil {
		doubted, byEdit, err = p.whyUnmatched(live, resource)
	}
	switch {
	case err != nil:
		p.conclude(p.begin(nil, resource, true), resultOf(err))
		return undecided
	case byEdit:
		return p.release(live, resource)
	}
	return p.leave(live, resource, doubted)
}

// whyUnmatched says of an object that no trigger matches whether nobody may have meant that, or an edit let it go.
func (p *pass) whyUnmatched(live *kube.Object, resource kube.Resource) (doubted, byEdit bool, err error) {
	if err := p.stillUnmatched(live); err != nil {
		return false, false, err
	}
	if doubted, err = p.arrivedUnmatched(live); doubted || err != nil {
		return doubted, false, err
	}
	if p.isReleased(live) {
		return false, true, nil
	}
	if byEdit, err = p.fellOutByEdit(live); byEdit || err != nil {
		return false, byEdit, err
	}
	return p.fellOutBySchema(live, resource), false, nil
}

func (p pass) getLive() (kube.Resource, *kube.Object, error) {
	key := p.subject.key
	kind := schema.FromAPIVersionAndKind(p.subject.heard.apiVersion, key.Kind)
	if at := slices.IndexFunc(p.triggers, func(t *trigger) bool { return t.covers(key) }); at >= 0 {
		kind = p.triggers[at].kind
	}
	resource, err := p.track.reader.Resource(kind)
	var live *kube.Object
	if err == nil {
		live, err = p.cache.Client().Get(p.ctx, resource, key)
	}
	if err != nil {
		return resource, nil, fmt.Errorf("cannot tell whether %s still exists: %w", key, err)
	}
	return resource, live, nil
}

func (p pass) stillUnmatched(live *kube.Object) error {
	for _, t := range p.triggers {
		if !t.covers(live.Key) {
			continue
		}
		if matches, err := t.matches(live, p.env); err != nil || matches {
			return outcome.Stale(errors.New("the cache is behind the server"))
		}
	}
	return nil
}

// release lets go of a subject, or of the run with none, without deleting anything.
func (p pass) release(self *kube.Object, resource kube.Resource) standing {
	session, result := p.windDown(self, resource, interpreter.Gone)
	if result.Kind == outcome.Finished {
		// What is missed here would later pass for a leak, and be deleted.
		result = and(result, p.cluster.Loaded(p.track.reader))
	}
	if result.Kind == outcome.Finished {
		result = and(result, session.Cleaner().Release(p.ctx))
	}
	if result.Kind == outcome.Finished {
		result = and(result, p.keepOnces(self))
	}
	if result.Kind == outcome.Finished {
		result = and(result, p.letGo(session))
	}
	return p.depart(session, resource, result, false)
}

// letGo removes all that flowd has put on a subject. The finalizers go last, as they lead a restart back to it.
func (p pass) letGo(session *ownership.Session) error {
	if err := session.Elsewhere().Store(p.ctx); err != nil {
		return err
	}
	if err := session.Probe().Remove(p.ctx); err != nil {
		return err
	}
	if self := session.Subject(); self != nil && !self.Terminating() && !p.isReleased(self) {
		if err := session.Stamps().Remove(p.ctx); err != nil {
			return err
		}
	}
	return session.Finalizers().Release(p.ctx)
}

// departure says what is known of how a subject left. Self is nil if it is gone.
func (p pass) departure(self *kube.Object) ownership.Departure {
	d := ownership.Departure{UID: cmp.Or(p.subject.uid, p.subject.leaving)}
	if self != nil && (self.UID == p.subject.uid || self.Terminating() && p.cluster.Finalizes(self)) {
		d.Present, d.UID, p.subject.leaving = true, self.UID, self.UID
	}
	d.Unwatched = d.UID != p.subject.uid
	d.Orphaning = d.UID != "" && d.UID == p.subject.heard.orphaning
	return d
}

// leave tears down a subject that is being deleted, no longer matches, or is gone, in which case self is nil.
// With doubted it does not match, though nobody may have meant it to leave.
func (p pass) leave(self *kube.Object, resource kube.Resource, doubted bool) standing {
	d := p.departure(self)
	d.Doubted = doubted
	// If this fails, so does windDown.
	_ = p.openJournal()
	requests := p.strayRequests(self, doubted)
	if len(requests) > 0 {
		if session := p.begin(self, resource, true); !allAllowed(session.Brake().Ask(requests...)) {
			d.HomeOnly = true
			_, err := session.Cleaner().Clear(p.ctx, d)
			return p.remain(session, resource, resultOf(err))
		}
	}
	part := interpreter.Gone
	// A teardown runs only while a finalizer shows that it has not finished before.
	if len(p.program.Teardown) > 0 && !p.subject.tornDown && p.cluster.Finalizes(self) {
		part = interpreter.Teardown
	}
	session, result := p.windDown(self, resource, part)
	if len(requests) > 0 {
		// The approval lasts only as long as it is asked for.
		session.Brake().Ask(requests...)
	}
	if result.Kind == outcome.Finished {
		result = and(result, p.markLeft(self))
	}
	held := false
	if result.Kind == outcome.Finished {
		var err error
		held, err = session.Cleaner().Clear(p.ctx, d)
		result = and(and(result, err), session.Elsewhere().Store(p.ctx))
	}
	if result.Kind != outcome.Finished && result.Kind != outcome.Pending && p.cluster.Finalizes(self) {
		result = p.giveUpIfOverdue(session, d, result)
	}
	if result.Kind == outcome.Finished {
		result = and(result, p.letGo(session))
	} else if p.cluster.Finalizes(self) {
		result = p.writeStatus(session, result)
	}
	if held && d.UID == "" && self == nil {
		// Its progress is as much a stray as its objects are.
		return p.remain(session, resource, result)
	}
	return p.depart(session, resource, result, held)
}

// markLeft comes before the deletes for a subject that could match again in the middle of them.
func (p pass) markLeft(self *kube.Object) error {
	if self == nil || self.Terminating() || p.journal == nil || len(p.journal.Progress().Onces) == 0 {
		return nil
	}
	p.journal.Progress().Left = true
	return p.journal.Save(p.ctx)
}

// windDown runs what ticks and onces still owe, and the teardown if that is the part.
func (p *pass) windDown(self *kube.Object, resource kube.Resource, part interpreter.Part) (*ownership.Session, interpreter.Result) {
	p.subject.closeTimers()
	err := p.openJournal()
	if p.journal != nil && self != nil {
		err = p.inherit(self)
		stored := p.journal.Progress()
		if stored.Subject.UID != self.UID {
			// A namesake's memory is not this subject's, but what it owes is still run.
			maps.DeleteFunc(stored.Onces, func(_ string, once *progress.Once) bool { return once.Firing == nil })
		}
		stored.Subject = mark.SubjectOf(self)
	}
	session := p.begin(self, resource, true)
	if err == nil {
		err = p.recoverKinds(session)
	}
	if err != nil {
		return session, resultOf(err)
	}
	result := interpreter.Steps(p.ctx, p.setting(session), part)
	p.announceNoticed(session, &result)
	if result.ReachedEnd {
		// Here onError: continue says that the step must not keep the subject from going.
		if result.Failed() {
			p.announce(session, result.Ending)
		}
		result = interpreter.Result{}
	}
	if result = p.save(session, result); result.Kind == outcome.Finished {
		result = and(result, session.Status().Flush(p.ctx))
		p.subject.tornDown = p.subject.tornDown || part == interpreter.Teardown && result.Kind == outcome.Finished
	}
	return session, result
}

// giveUpIfOverdue keeps a stuck subject from holding its namespace, or itself if it is one, for ever.
func (p pass) giveUpIfOverdue(session *ownership.Session, d ownership.Departure, stuck interpreter.Result) interpreter.Result {
	var namespace *kube.Object
	switch self := session.Subject(); {
	case self.Key.GroupKind() == kube.Namespaces.GroupKind():
		namespace = self
	case self.Key.Namespace != "" && self.Terminating():
		namespace, _ = p.ownReader().Get(kube.Namespaces, kube.Namespaces.Key("", self.Key.Namespace))
	}
	if namespace == nil || !namespace.Terminating() {
		return stuck
	}
	if deadline := deletedAt(namespace).Add(namespacePatience); p.clock.Now().Before(deadline) {
		stuck.WakeAt = earliest(stuck.WakeAt, deadline)
		return stuck
	}
	d.Hurry = true
	if _, err := session.Cleaner().Clear(p.ctx, d); outcome.IsPending(err) {
		return resultOf(err)
	}
	message := fmt.Sprintf("gave up the teardown of %s after %.0f minutes, so that the namespace can be deleted: %v",
		p.subject.key, namespacePatience.Minutes(), stuck.Err)
	session.Log(slog.LevelError, "teardown given up", "error", message)
	// The subject's own namespace takes no more events, so this one goes on the workflow.
	p.begin(nil, kube.Resource{}, true).Warn(p.ctx, "TeardownAbandoned", message, false)
	return interpreter.Result{}
}

// depart forgets a subject that has been seen out. With held, something of its waits for an approval.
func (p pass) depart(session *ownership.Session, resource kube.Resource, result interpreter.Result, held bool) standing {
	// Progress goes last. While a finalizer is left the teardown may run again, and needs its memory.
	if result.Kind == outcome.Finished && !p.isReleased(session.Subject()) {
		result = and(result, p.dropProgress(""))
	}
	if held || result.Kind != outcome.Finished {
		return p.remain(session, resource, result)
	}
	p.resetSubject()
	return departed
}

// remain ends the turn of a key that is no subject any more, and still needs attention.
func (p pass) remain(session *ownership.Session, resource kube.Resource, result interpreter.Result) standing {
	if self := session.Subject(); self != nil {
		// No trigger may be watching it.
		_, _ = p.track.reader.Get(resource, self.Key)
	}
	p.conclude(session, result)
	if result.Kind != outcome.Finished {
		return undecided
	}
	if p.subject.uid != "" {
		p.resetSubject()
		p.wake(p.subject.key)
	}
	return stray
}

func (p pass) resetSubject() {
	s := p.subject
	s.close()
	*s = subject{key: s.key, main: p.newTrack(s.key), heard: news{apiVersion: s.heard.apiVersion}}
}
