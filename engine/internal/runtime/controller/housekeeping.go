package controller

import (
	"cmp"
	"context"
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A startup is what housekeeping finds out when the workflow starts. All other runs wait until done is closed.
type startup struct {
	done     chan struct{}
	triggers trigger.Set
	// stateLost means that no earlier state was found, so nothing is known of the triggers that ran before.
	// This is also true of a first start, though only for the assignment that makes it.
	stateLost bool
}

// recoverKinds finds again which kinds the workflow owns, if a run's subject shows that the state has been lost.
// A preview skips that, as it may never have had any state.
func (s *startup) recoverKinds(r *run) error {
	if r.program.Preview != nil {
		return nil
	}
	return r.session.Restorer().RecoverKinds(r.ctx, s.stateLost && r.subject.uid == "")
}

// A housekeeper starts a workflow, deals with what happened while it was not running, and reports watches that fail.
// It is a task like any other, so what goes wrong here is reported and retried in the same way.
type housekeeper struct {
	start *startup
	state *statesecret.State
	shard shard.Shard
	// own is the cache of flowd's own identity.
	own          *cache.Cache
	statusObject kube.Key
	log          *slog.Logger
	// follow starts the triggers' watches.
	follow func()
	// mayBeginAfresh is that of the Options.
	mayBeginAfresh func(context.Context, *program.Program) error

	account    *accountCheck
	sweeper    sweeper
	brakes     brakeKeeper
	namespaces namespaceFreer
	requests   *tickRequests
	inbox      *inboxKeeper

	started, announced bool
	// installing means that an edit of one of the workflow's CRDs has yet to be installed.
	installing bool
}

func (h *housekeeper) run(v *visit) {
	v.subject.main.takeEvents(nil, taskstate.Events{Woken: true})
	r := v.begin(nil, kube.Resource{})
	var err error
	if !h.started {
		err = h.state.Load(r.ctx)
	}
	if err = cmp.Or(err, h.account.exists(r.task.reader.In(h.own), h.started)); err == nil && !h.started {
		err = h.startUp(r)
	}
	watched := h.state.Record()
	if err == nil {
		err = h.keepRunning(r, watched)
	}
	if err == nil {
		err = h.sweeper.finish(r, watched)
	}
	if err == nil && !h.announced {
		h.announced, r.task.reported = true, nil
		if r.program.Suspend {
			h.log.Info("suspended")
		} else {
			h.log.Info("started")
		}
	}
	if r.add(err); h.started {
		h.inbox.keep(r)
	}
	r.add(h.namespaces.free(r)).conclude()
}

func (h *housekeeper) startUp(r *run) error {
	p, progress := r.program, r.progress.store
	if h.mayBeginAfresh != nil && !h.state.Stored() {
		if err := h.mayBeginAfresh(r.ctx, p); err != nil {
			return err
		}
	}
	// An edit of a CRD may have been approved before the restart.
	h.brakes.start()
	if err := h.installCRDs(r); err != nil {
		return err
	}
	if p.Durable || h.state.Record().Progress {
		var err error
		if h.sweeper.withProgress, err = progress.Load(r.ctx); err != nil {
			return err
		}
	}
	before := h.state.Record()
	if err := h.account.mayInherit(before, progress); err != nil {
		return err
	}
	spec, err := h.state.PrepareSpec(r.ctx, p.Spec)
	if err != nil {
		return err
	}
	ranBefore, err := h.sweeper.findEarlierLife(r)
	if err != nil {
		return err
	}
	err = h.state.Update(r.ctx, func(record *statesecret.Record) {
		record.Brake.Start(h.shard.Total(), causeOfStart(record.Digest, p.Digest, !progress.Empty()))
		if record.Digest != "" && record.Digest != p.Digest {
			record.Edited = r.clock.Now().UTC()
		}
		if record.Digest == "" && ranBefore {
			record.NoteLoss()
		}
		if record.Digest != p.Digest || len(p.Spec) == 0 {
			record.SetLastSpec(spec)
		}
		record.Digest, record.Elsewhere = p.Digest, record.Elsewhere || p.Elsewhere || p.OwnsThings
		record.Resource, record.Account, record.Unreleased = h.account.resource, p.ServiceAccount, false
		record.SetTriggers(trigger.Stored(p))
		statesecret.Add(&record.Finalizers, p.Finalizers...)
	})
	if err == nil && len(h.state.Record().Spec) == 0 {
		// The release that last ran this version stored none.
		err = h.state.Update(kube.Bookkeeping(r.ctx), func(record *statesecret.Record) {
			if record.Digest == p.Digest {
				record.SetLastSpec(spec)
			}
		})
	}
	if err == nil {
		err = h.state.TidySpec(r.ctx, spec)
	}
	if err != nil {
		return err
	}
	h.brakes.start()
	h.start.stateLost = before.Digest == "" || h.state.Record().LostTo(h.shard)
	h.sweeper.begin(before)
	h.follow()
	h.started = true
	close(h.start.done)
	return nil
}

// causeOfStart returns the cause of the deletes that follow from a start, given the digests of the last version and of
// this one. With no digest and no progress this seems to be the first start, until owned objects say otherwise.
func causeOfStart(last, current string, hasProgress bool) brake.Cause {
	switch {
	case last == current, last == "" && !hasProgress:
		return brake.Meant
	case last == "":
		return brake.Unknown
	}
	return brake.Edit
}

func (h *housekeeper) installCRDs(r *run) error {
	held, err := r.session.CRDs().Install(r.ctx, r.program.CRDs, h.shard.Leads(mark.WorkflowOf(r.program)))
	h.installing = held || err != nil
	return err
}

// keepRunning is the housekeeping of a workflow that has started. watched is the record as it was before.
func (h *housekeeper) keepRunning(r *run, watched *statesecret.Record) error {
	watching := outcome.Combine([]error{h.sweeper.checkTriggers(r), r.objects.Loaded(r.task.reader)})
	err := outcome.Combine([]error{
		watching, r.objects.ForgetUnservedVersions(r.ctx, r.task.reader), h.sweeper.findFinalized(r), h.keepState(r),
	})
	if h.installing {
		err = outcome.Combine([]error{err, h.installCRDs(r)})
	}
	if outcome.IsPending(err) {
		return err
	}
	statusObject, _ := r.task.reader.In(h.own).Get(statesecret.StatusObjectResource(h.statusObject), h.statusObject)
	answering := h.own.Client().WithPart(r.ctx, kube.Workflows, statusObject, statesecret.AnnotationsPart, func(o *kube.Object) error {
		return outcome.Combine([]error{h.brakes.keep(r, o, watched, watching), h.requests.handOut(r.ctx, o)})
	})
	return outcome.Combine([]error{err, answering})
}

// keepState brings back a state Secret that was deleted, and reads what other shards have written to it.
// Without the right to watch the Secret, both happen at its next change instead.
func (h *housekeeper) keepState(r *run) error {
	switch stored, err := r.task.reader.In(h.own).Get(kube.Secrets, h.state.Key()); {
	case stored == nil && err == nil:
		return h.state.Restore(r.ctx)
	case stored != nil && !h.shard.Whole():
		return h.state.Follow(r.ctx, stored)
	}
	return nil
}
