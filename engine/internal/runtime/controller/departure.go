package controller

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// departures finds out what has become of a key that no trigger matches, and hands it to the leaver.
type departures struct {
	client *kube.Client
	state  *statesecret.State
	shard  shard.Shard
	start  *startup
	leaver leaver
}

// A departure says why an object that still exists matches no trigger.
type departure int

const (
	// left means that the object changed, so it is torn down.
	left departure = iota
	// editedAway means that the workflow changed, so the object is released and nothing is deleted.
	editedAway
	// doubted means that nobody may have meant it to leave, so its teardown waits for an approval.
	doubted
)

// confirm asks the server. A watch reports a deletion and an object that stops matching alike, and may lag.
func (d departures) confirm(v *visit) workqueue.Standing {
	s := v.subject
	// If a reply was lost and the watch had a gap, a finalizer may have been added without flowd seeing it.
	mayHaveFinalizer := s.heard.Finalized || s.uid != "" && len(d.state.Record().Finalizers) > 0
	if !mayHaveFinalizer && !v.objects.Owns(s.key) && !v.progress.exists() {
		if s.main.calls.Changing() {
			// A new subject of its name must not overtake the request, whose end causes another visit.
			return workqueue.Undecided
		}
		return workqueue.Departed
	}
	s.main.takeEvents(nil, taskstate.Events{Woken: true})
	// If it matches again, it needs a run whatever its version.
	s.main.state.Seen = ""
	resource, live, err := d.getLive(v)
	why := left
	if err == nil && live != nil {
		why, err = d.explain(v, live, resource)
	}
	switch {
	case err != nil:
		v.beginLeaving(nil, resource).add(err).conclude()
		return workqueue.Undecided
	case why == editedAway:
		return d.leaver.release(v, live, resource)
	}
	return d.leaver.leave(v, live, resource, why == doubted)
}

func (d departures) getLive(v *visit) (resource kube.Resource, live *kube.Object, err error) {
	s := v.subject
	kind := schema.FromAPIVersionAndKind(s.heard.APIVersion, s.key.Kind)
	if t := d.start.triggers.Covering(s.key); t != nil {
		kind = t.Watched
	}
	if resource, err = s.main.reader.Resource(kind); err == nil {
		live, err = d.client.Get(v.ctx, resource, s.key)
	}
	if err != nil {
		return resource, nil, fmt.Errorf("cannot tell whether %s still exists: %w", s.key, err)
	}
	return resource, live, nil
}

func (d departures) explain(v *visit, live *kube.Object, resource kube.Resource) (departure, error) {
	if d.start.triggers.MayMatch(live, v.env) {
		return left, outcome.Stale(errors.New("the cache is behind the server"))
	}
	if restored, err := d.cameFromBackup(v, live); restored || err != nil {
		return doubted, err
	}
	if edited, err := d.wasEditedAway(v, live); edited || err != nil {
		return editedAway, err
	}
	// It has the right labels, so it fails a `where`. That may read a field which the subject's CRD has lost.
	record := d.state.Record()
	lostMeanwhile := record.Misread && record.AwaitsSweep(d.shard) && v.subject.uid != live.UID
	if !live.Terminating() && d.start.triggers.Selects(live) && (lostMeanwhile || v.beginLeaving(live, resource).session.Causes.Misreads()) {
		return doubted, nil
	}
	return left, nil
}

// cameFromBackup reports whether an object has been restored, rather than left. It may match once the rest of it has
// been restored too, such as its status.
func (departures) cameFromBackup(v *visit, live *kube.Object) (bool, error) {
	if live.Terminating() || v.subject.uid == live.UID {
		return false, nil
	}
	if err := v.objects.Loaded(v.subject.main.reader); outcome.IsPending(err) {
		return false, err
	}
	if err := v.progress.open(); err != nil {
		return false, err
	}
	others, own := v.objects.HasRestored(live)
	origin, _ := v.progress.originOf(live)
	if own || strings.HasPrefix(origin, live.UID) || v.progress.belongsTo(live) {
		return false, nil
	}
	_, restoredProgress := v.progress.restored()
	return others || origin != "" || v.progress.hasCopiedFinalizer(live) || restoredProgress, nil
}

// wasEditedAway reports whether the workflow has left the object, and not the other way round. Where that cannot be
// told it says yes, since then nothing is deleted.
func (d departures) wasEditedAway(v *visit, live *kube.Object) (bool, error) {
	switch {
	case v.progress.isReleased(live):
		return true, nil
	case v.subject.uid == live.UID:
		return false, nil
	case d.start.triggers.Covering(live.Key) == nil:
		return true, nil
	case d.start.stateLost || v.objects.PredatesState(live) || d.state.Record().LostTo(d.shard):
		// The write that makes the second false makes the third true.
		return true, nil
	}
	return trigger.MatchedBefore(mark.WorkflowOf(v.program), d.state.Record().Retired, live, v.env)
}
