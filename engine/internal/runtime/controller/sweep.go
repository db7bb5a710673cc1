package controller

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A sweeper queues the subjects that left, or were edited away, while the workflow was not running. Marks lead to those
// that own something; stored progress and finalizers lead to the rest. Once all have been dealt with, the triggers of
// earlier versions are forgotten.
type sweeper struct {
	start  *startup
	state  *statesecret.State
	shard  shard.Shard
	client *kube.Client
	queue  *queue
	keeper *hold.Keeper

	// withProgress are the subjects with stored progress that have yet to be queued.
	withProgress []mark.Subject
	// untried are the kinds that this version is the first to watch, until their watches have loaded.
	untried []statesecret.Kind
	// edited means that this version differs from the last, and scanned that the search for finalizers is done.
	edited, scanned bool
}

// findEarlierLife tells a lost record from a first start, before a new one is stored. Afterwards it could not tell the
// finalizers that it finds from those that another shard has just added. Owned objects are found with their kinds.
func (s *sweeper) findEarlierLife(r *run) (found bool, err error) {
	p := r.program
	switch {
	case s.state.Record().Digest != "" || p.Preview != nil:
		return false, nil
	case !r.progress.store.Empty():
		return true, nil
	case s.shard.Whole() && len(p.Teardown) == 0:
		// Each finalizer is then for an object, and the first subject with one has all kinds searched.
		return false, nil
	}
	var kinds []statesecret.Kind
	for _, t := range trigger.Stored(p) {
		statesecret.Add(&kinds, t.Kind)
	}
	own := append([]string{mark.WorkflowOf(p).Finalizer()}, p.Finalizers...)
	for _, kind := range kinds {
		resource, err := s.client.Resolve(r.ctx, kind.GroupVersionKind())
		if err == nil {
			err = s.client.EachFinalized(r.ctx, resource, kind.Namespace, func(_ kube.Key, finalizers []string) {
				found = found || lo.Some(finalizers, own)
			})
		}
		// The trigger's watch reports these two.
		if err != nil && !kube.IsNotServed(err) && !apierrors.IsForbidden(err) {
			return false, fmt.Errorf("look for %s objects with finalizers from an earlier start: %w", kind.Kind, err)
		}
	}
	return found, nil
}

// begin is given the record as it was before this start.
func (s *sweeper) begin(before *statesecret.Record) {
	record := s.state.Record()
	s.edited = before.Digest != "" && before.Digest != record.Digest
	for _, t := range record.Triggers {
		if !before.Watches(t.Kind) {
			statesecret.Add(&s.untried, t.Kind)
		}
	}
}

// checkTriggers returns the errors of the triggers' watches. Once those have loaded, it queues the subjects that have
// progress. Queued any sooner they would only wait, and take memory just when the first lists take the most.
func (s *sweeper) checkTriggers(r *run) error {
	var problems []error
	for _, t := range s.start.triggers.All {
		_, err := t.Feed.Resource(r.task.reader)
		problems = append(problems, err, s.noteRefusal(r, trigger.KindOf(t.Watch), err))
	}
	err := outcome.Combine(problems)
	if !outcome.IsPending(err) {
		for _, owner := range s.withProgress {
			// A watch has already queued what it holds.
			if !s.start.triggers.Holds(owner.Key()) {
				s.queue.Add(owner.Key(), workqueue.News{APIVersion: owner.APIVersion})
			}
		}
		s.withProgress = nil
	}
	return err
}

// noteRefusal records whether a trigger has never been allowed to watch. If an edit then removes it, nobody need look
// for its subjects, which would be refused too.
func (s *sweeper) noteRefusal(r *run, kind statesecret.Kind, watching error) error {
	same := func(other statesecret.Kind) bool { return other == kind }
	refused := slices.Contains(s.state.Record().Refused, kind)
	if watching == nil {
		s.untried = slices.DeleteFunc(s.untried, same)
	}
	switch {
	case refused && watching == nil:
		return s.state.Update(r.ctx, func(r *statesecret.Record) { r.Refused = slices.DeleteFunc(r.Refused, same) })
	case !refused && apierrors.IsForbidden(watching) && slices.Contains(s.untried, kind):
		return s.state.Update(r.ctx, func(r *statesecret.Record) { statesecret.Add(&r.Refused, kind) })
	}
	return nil
}

// findFinalized looks, once, for objects that have one of the workflow's finalizers where no trigger sees them.
func (s *sweeper) findFinalized(r *run) error {
	if s.scanned {
		return nil
	}
	record := s.state.Record()
	own, expected := r.objects.OwnsFinalizer, len(record.Finalizers) > 0
	if s.start.stateLost {
		// This may be the first start, and then only the engine's finalizer is sure to be no other controller's.
		engines := mark.WorkflowOf(r.program).Finalizer()
		own, expected = func(name string) bool { return name == engines }, len(r.program.Teardown) > 0
	}
	var unseen []statesecret.Kind
	for _, t := range slices.Concat(record.Triggers, record.Retired) {
		if expected && (t.Selector != "" || slices.Contains(record.Retired, t)) {
			statesecret.Add(&unseen, t.Kind)
		}
	}
	for _, kind := range unseen {
		resource, err := r.task.reader.Resource(kind.GroupVersionKind())
		if err == nil {
			err = s.client.EachFinalized(r.ctx, resource, kind.Namespace, func(key kube.Key, finalizers []string) {
				if slices.ContainsFunc(finalizers, own) {
					s.queue.Add(key, workqueue.News{Finalized: true, APIVersion: kind.APIVersion})
				}
			})
		}
		if err != nil && !hasNoSubjects(s.state.Record(), kind, err) {
			return fmt.Errorf("look for %s objects with finalizers to release: %w", kind.Kind, err)
		}
	}
	s.scanned = true
	return nil
}

// hasNoSubjects reports whether an error shows that a trigger which was edited away can have left no subject: the
// server lacks its kind, or the workflow was never allowed to watch it.
func hasNoSubjects(record *statesecret.Record, kind statesecret.Kind, err error) bool {
	return (kube.IsNotServed(err) || apierrors.IsForbidden(err) && slices.Contains(record.Refused, kind)) &&
		!slices.ContainsFunc(record.Triggers, func(t statesecret.Trigger) bool { return t.Kind == kind })
}

// finish must be called only once every finalizer is known, and every object of the kinds in watched, so that all who
// have left are queued.
func (s *sweeper) finish(r *run, watched *statesecret.Record) error {
	// With several shards, another may be about to apply a kind that this one sees no use for.
	if s.edited && s.shard.Whole() {
		if err := r.objects.ForgetUnusedKinds(r.ctx); err != nil {
			return err
		}
		s.edited = false
	}
	due := s.state.Record().AwaitsSweep(s.shard)
	if s.queue.Sweeping.Store(due); !due || s.queue.AnyUndecided() {
		return nil
	}
	if _, held := s.keeper.Holds(); held[brake.Stray] > 0 && s.state.Record().Misread {
		// Nothing else would keep these held after a restart.
		return nil
	}
	return s.state.Update(r.ctx, func(record *statesecret.Record) {
		switch {
		case record.Digest != r.program.Digest:
			// Another shard has gone on to a later version, whose retired triggers this one has not dealt with.
		case lo.Every(watched.Kinds, record.Kinds):
			record.Sweep(s.shard)
		default:
			// A kind that has been recorded since may lead to more subjects.
			s.queue.Wake(workqueue.Housekeeping)
		}
	})
}
