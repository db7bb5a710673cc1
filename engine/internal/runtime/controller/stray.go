package controller

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// arrivedUnmatched reports whether an object that no trigger matches has come from a backup, rather than left.
// It may match once the rest has arrived, such as its status.
func (p *pass) arrivedUnmatched(live *kube.Object) (bool, error) {
	if live.Terminating() || p.subject.uid == live.UID {
		return false, nil
	}
	if err := p.cluster.Loaded(p.track.reader); outcome.IsPending(err) {
		return false, err
	}
	if err := p.openJournal(); err != nil {
		return false, err
	}
	others, own := p.cluster.HasRestored(live)
	origin, _ := mark.OriginOf(live, p.id.StampName())
	if own || strings.HasPrefix(origin, live.UID) || p.journal != nil && p.journal.Progress().Subject.UID == live.UID {
		return false, nil
	}
	return others || origin != "" || p.hasCopiedFinalizer(live) || p.hasRestoredProgress(), nil
}

// fellOutBySchema reports whether an object fails a `where` while the workflow reads a field that its CRD has lost.
func (p pass) fellOutBySchema(live *kube.Object, resource kube.Resource) bool {
	byWhere := func(t *trigger) bool { return t.covers(live.Key) && t.Selector.Matches(live.Labels()) }
	return !live.Terminating() && slices.ContainsFunc(p.triggers, byWhere) && p.begin(live, resource, true).Causes().Misreads()
}

func (p pass) hasRestoredProgress() bool {
	if p.journal == nil || p.program.Preview != nil && p.amnesiac {
		return false
	}
	_, restored := p.journal.Restored()
	return restored
}

// strayRequests ask for what would be lost, beside objects, by seeing out a subject that was not seen to leave.
func (p pass) strayRequests(self *kube.Object, doubted bool) (requests []hold.Request) {
	key := p.subject.key
	// Otherwise only the finalizer would go, and that is added again when it is needed.
	atStake := len(p.program.Teardown)+len(p.program.Onces) > 0 || p.cluster.Owns(key) || p.progressStore.Has(key)
	if doubted && atStake && p.cluster.Finalizes(self) {
		requests = append(requests, hold.Request{ID: "teardown/" + self.UID, Object: key, Name: "the teardown of " + key.String(), Cause: brake.Stray})
	}
	if (doubted || self == nil) && p.hasRestoredProgress() {
		uid, _ := p.journal.Restored()
		requests = append(requests, hold.Request{ID: uid, Object: p.progressStore.Key(key), Name: "the stored progress of " + key.String(), Cause: brake.Stray})
	}
	return requests
}

// meet is told of a subject that matches for the first time since the start.
func (p pass) meet(self *kube.Object) {
	p.keeper.Retain(self.Key, func(_ string, request hold.Request) bool { return request.Cause != brake.Stray })
	if _, stamped := mark.OriginOf(self, p.id.StampName()); !stamped && p.hasCopiedFinalizer(self) {
		_, own := p.cluster.HasRestored(self)
		p.subject.unstamped = !own
	}
}

func allAllowed(verdicts []bool) bool { return !slices.Contains(verdicts, false) }
