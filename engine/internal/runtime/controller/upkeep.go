package controller

import (
	"cmp"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// upkeep is how far the workflow's housekeeping has got. Only the run of upkeepKey touches it.
type upkeep struct {
	started, announced, scanned bool
	// edited means that this program differs from the one that ran last.
	edited bool
	// untried are the kinds that this program is the first to watch, until their watches have loaded.
	untried []statesecret.Kind
	// withProgress are the subjects with stored progress that have yet to be queued.
	withProgress []mark.Subject
	// freed holds the UIDs of the terminating namespaces in which the engine's finalizer has been given up.
	freed map[string]bool
	// installing means that an edit of a CRD has yet to be installed.
	installing bool
	count      counting
}

// keepUp starts the workflow, sees to what happened while it was not running, and reports watches that fail.
// It is a run like any other, so what goes wrong here is reported and retried in the same way.
func (p pass) keepUp() {
	p.track.takeTurn(nil, true)
	session := p.begin(nil, kube.Resource{}, false)
	var err error
	if !p.upkeep.started {
		err = p.state.Load(p.ctx)
	}
	if err = cmp.Or(err, p.checkAccount()); err == nil && !p.upkeep.started {
		err = p.start(session)
	}
	if err == nil {
		err = p.keepRunning(session)
	}
	if err == nil {
		err = p.finishSweep()
	}
	if err == nil && !p.upkeep.announced {
		p.upkeep.announced, p.track.reported = true, nil
		if p.program.Suspend {
			p.log.Info("suspended")
		} else {
			p.log.Info("started")
		}
	}
	wakeAt, freeing := p.freeNamespaces(session)
	result := and(resultOf(err), freeing)
	result.WakeAt = wakeAt
	p.conclude(session, result)
}

// keepRunning is the housekeeping of a workflow that has started.
func (p pass) keepRunning(session *ownership.Session) error {
	p.upkeep.count.watched = p.state.Record()
	watching := outcome.Combine([]error{p.checkTriggers(), p.cluster.Loaded(p.track.reader)})
	err := outcome.Combine([]error{watching, p.findFinalized(), p.keepState()})
	if p.upkeep.installing {
		err = outcome.Combine([]error{err, p.installCRDs(session)})
	}
	if outcome.IsPending(err) {
		return err
	}
	statusObject, _ := p.ownReader().Get(statesecret.StatusObjectResource(p.statusObject), p.statusObject)
	return outcome.Combine([]error{err, p.keepBrake(session, statusObject, watching), p.handRequests(statusObject)})
}

func (p pass) installCRDs(session *ownership.Session) error {
	held, err := session.CRDs().Install(p.ctx, p.program.CRDs, p.shard.Leads(p.id))
	p.upkeep.installing = held || err != nil
	return err
}

func (p pass) start(session *ownership.Session) error {
	// An edit of a CRD may have been approved before the restart.
	p.startBrake()
	if err := p.installCRDs(session); err != nil {
		return err
	}
	if p.program.Durable || p.state.Record().Progress {
		var err error
		if p.upkeep.withProgress, err = p.progressStore.Load(p.ctx); err != nil {
			return err
		}
	}
	if err := p.checkHeir(p.state.Record()); err != nil {
		return err
	}
	before := p.state.Record()
	earlier := before.Digest
	err := p.state.Update(p.ctx, func(r *statesecret.Record) {
		r.Brake.Start(p.shards(), p.causeOfStart(r.Digest))
		if r.Elsewhere = r.Elsewhere || p.program.Elsewhere; r.Digest != "" && r.Digest != p.program.Digest {
			r.Edited = p.clock.Now().UTC()
		}
		r.StateLost = r.StateLost || r.Digest == "" && !p.shard.Whole()
		r.Digest, r.Resource, r.Account, r.Unreleased = p.program.Digest, p.resource, p.program.ServiceAccount, false
		r.SetTriggers(storedTriggers(p.program))
		statesecret.Add(&r.Finalizers, p.program.Finalizers...)
	})
	if err != nil {
		return err
	}
	p.startBrake()
	record := p.state.Record()
	p.amnesiac, p.upkeep.edited = earlier == "" || record.StateLost, earlier != "" && earlier != p.program.Digest
	p.sweeping.Store((len(record.Retired) > 0 || record.StateLost) && !slices.Contains(record.Swept, p.shard))
	for _, t := range record.Triggers {
		if !before.Watches(t.Kind) {
			statesecret.Add(&p.upkeep.untried, t.Kind)
		}
	}
	for _, watch := range p.program.Watches {
		p.triggers = append(p.triggers, p.follow(watch))
		if watch.Coalesce {
			p.wake(noSubject)
		}
	}
	if !p.program.HasSubjects() {
		p.wake(noSubject)
	}
	p.upkeep.started = true
	close(p.started)
	return nil
}

// causeOfStart is that of the deletes which follow from a start, given the digest of the last version.
// With no digest and no progress this seems to be the first start, until objects are found that say otherwise.
func (p pass) causeOfStart(last string) brake.Cause {
	switch {
	case last == p.program.Digest, last == "" && p.progressStore.Empty():
		return brake.Meant
	case last == "":
		return brake.Unknown
	}
	return brake.Edit
}

// checkTriggers also queues the subjects with progress, to find those that left while flowd was down.
func (p pass) checkTriggers() error {
	var problems []error
	for _, t := range p.triggers {
		_, err := t.feed.Resource(p.track.reader)
		problems = append(problems, err, p.noteRefusal(t, err))
	}
	err := outcome.Combine(problems)
	// Queued any sooner, each would only wait for the triggers, and hold memory while their lists take the most.
	if !outcome.IsPending(err) {
		for _, owner := range p.upkeep.withProgress {
			key := owner.Key()
			// A feed has queued what it holds.
			if !slices.ContainsFunc(p.triggers, func(t *trigger) bool { return t.covers(key) && t.feed.Get(key) != nil }) {
				p.queue.add(key, news{apiVersion: owner.APIVersion})
			}
		}
		p.upkeep.withProgress = nil
	}
	return err
}

// noteRefusal lets an edit mend a trigger that was never allowed, since nobody need look for its subjects afterwards.
func (p pass) noteRefusal(t *trigger, watching error) error {
	kind := statesecret.Kind{APIVersion: t.APIVersion, Kind: t.Kind, Namespace: t.Namespace}
	same := func(other statesecret.Kind) bool { return other == kind }
	refused := slices.Contains(p.state.Record().Refused, kind)
	if watching == nil {
		p.upkeep.untried = slices.DeleteFunc(p.upkeep.untried, same)
	}
	switch {
	case refused && watching == nil:
		return p.state.Update(p.ctx, func(r *statesecret.Record) { r.Refused = slices.DeleteFunc(r.Refused, same) })
	case !refused && apierrors.IsForbidden(watching) && slices.Contains(p.upkeep.untried, kind):
		return p.state.Update(p.ctx, func(r *statesecret.Record) { statesecret.Add(&r.Refused, kind) })
	}
	return nil
}

// keepState brings back a state Secret that was deleted, and takes in what other shards have written to it.
// Without the right to watch it, the next change does.
func (p pass) keepState() error {
	switch stored, err := p.ownReader().Get(kube.Secrets, p.state.Key()); {
	case stored == nil && err == nil:
		return p.state.Restore(p.ctx)
	case stored != nil && !p.shard.Whole():
		return p.state.Follow(p.ctx, stored)
	}
	return nil
}

// findFinalized looks once for objects that hold a finalizer of the workflow's where no trigger sees them.
// Marks lead to the subjects that own something, but one may have only a teardown.
func (p pass) findFinalized() error {
	record := p.state.Record()
	own, expected := p.cluster.OwnsFinalizer, len(record.Finalizers) > 0
	if p.amnesiac {
		// This may be the first start, and then only the engine's finalizer is sure to be no other controller's.
		engines := p.id.Finalizer()
		own, expected = func(name string) bool { return name == engines }, len(p.program.Teardown) > 0
	}
	if p.upkeep.scanned || !expected {
		p.upkeep.scanned = true
		return nil
	}
	var unseen []statesecret.Kind
	for _, t := range slices.Concat(record.Triggers, record.Retired) {
		if t.Selector != "" || slices.Contains(record.Retired, t) {
			statesecret.Add(&unseen, t.Kind)
		}
	}
	for _, kind := range unseen {
		resource, err := p.track.reader.Resource(kind.GroupVersionKind())
		if err == nil {
			err = p.cache.Client().EachFinalized(p.ctx, resource, kind.Namespace, func(key kube.Key, finalizers []string) {
				if slices.ContainsFunc(finalizers, own) {
					p.queue.add(key, news{finalized: true, apiVersion: kind.APIVersion})
				}
			})
		}
		if err != nil && !p.supersededAndBarren(kind, err) {
			return fmt.Errorf("look for %s objects with finalizers to release: %w", kind.Kind, err)
		}
	}
	p.upkeep.scanned = true
	return nil
}

// supersededAndBarren lets go of a trigger that was edited away and can have no subject: the server does not have
// its kind, or the workflow was never allowed to watch it. That deletes nothing.
func (p pass) supersededAndBarren(kind statesecret.Kind, err error) bool {
	record := p.state.Record()
	barren := kube.IsNotServed(err) || apierrors.IsForbidden(err) && slices.Contains(record.Refused, kind)
	return barren && !slices.ContainsFunc(record.Triggers, func(t statesecret.Trigger) bool { return t.Kind == kind })
}

// finishSweep runs once every owned object and finalizer is known, and so every subject that has left is queued.
func (p pass) finishSweep() error {
	// Another shard may be about to apply a kind that this one sees no use for.
	if p.upkeep.edited && p.shard.Whole() {
		if err := p.cluster.ForgetUnusedKinds(p.ctx); err != nil {
			return err
		}
		p.upkeep.edited = false
	}
	if !p.sweeping.Load() || p.queue.anyUndecided() {
		return nil
	}
	err := p.state.Update(p.ctx, func(r *statesecret.Record) {
		// Another shard may have gone on to a later version, whose retired triggers this one has not seen to.
		if r.Digest == p.program.Digest {
			r.Sweep(p.shard)
		}
	})
	p.sweeping.Store(err != nil)
	return err
}
