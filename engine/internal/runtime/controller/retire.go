package controller

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A Retiree is a Workflow resource that is being deleted, and no longer runs here.
type Retiree struct {
	ID  mark.Workflow
	UID string
	Log *slog.Logger
}

// stateOf returns nil if the resource never ran, or a namesake has run since.
func (c *Controller) stateOf(ctx context.Context, r Retiree) (*statesecret.State, error) {
	state := statesecret.NewState(c.options.Client, c.options.StateNamespace, r.ID)
	if err := state.Load(ctx); err != nil || state.Record().Resource != r.UID {
		return nil, err
	}
	return state, nil
}

// Retire lets go of one shard's subjects and their objects, and deletes nothing. It acts as the workflow did.
// Where that cannot be done any more, flowd removes its own finalizer as itself, and touches nothing else.
func (c *Controller) Retire(ctx context.Context, r Retiree, part shard.Shard) error {
	state, err := c.stateOf(ctx, r)
	if state == nil {
		return err
	}
	key := kube.ServiceAccounts.Key(r.ID.Namespace, state.Record().Account)
	retirement := ownership.Retirement{
		ID: r.ID, State: state, Mine: func(subject kube.Key) bool { return part.Has(r.ID, subject) },
		Done:    func(key kube.Key, what string) { r.Log.Info("released", "object", key.String()+" "+what) },
		Skipped: func(error) {},
	}
	if retirement.Client, err = c.options.Client.As(kube.AccountUser(key.Namespace, key.Name)); err != nil {
		return err
	}
	exists, err := c.options.Client.Exists(ctx, kube.ServiceAccounts, key)
	if err != nil {
		return err
	}
	refusal := fmt.Errorf("%s does not exist", key)
	if exists {
		refusal, retirement.Refused = nil, func(err error) { refusal = cmp.Or(refusal, err) }
		if err := retirement.Free(ctx); err != nil || refusal == nil {
			return err
		}
	}
	retirement.Client, retirement.Refused = c.options.Client, nil
	if err := retirement.Abandon(ctx, ""); err != nil {
		return fmt.Errorf("%w; and as flowd: %w", refusal, err)
	}
	r.Log.Warn("removed flowd's own finalizer, but could not release everything; for the rest: flowd release "+r.ID.String()+" --state-namespace "+c.options.StateNamespace, "error", refusal)
	return state.Update(ctx, func(record *statesecret.Record) { record.Unreleased = true })
}

// Forget removes what is stored of a resource once every shard has retired it. Progress stays for as long as
// its namespace does, so that no once fires again if the workflow returns.
func (c *Controller) Forget(ctx context.Context, r Retiree) error {
	state, err := c.stateOf(ctx, r)
	if state == nil {
		return err
	}
	namespace, err := c.options.Client.List(ctx, kube.Namespaces, "", kube.Named(r.ID.Namespace))
	if err != nil {
		return err
	}
	record, progressStore := state.Record(), statesecret.NewProgressStore(state, nil)
	doomed := len(namespace.Objects) == 0 || namespace.Objects[0].Terminating()
	reachesOut := slices.ContainsFunc(record.Places(), func(kind statesecret.Kind) bool { return kind.Namespace != r.ID.Namespace })
	if record.Unreleased && (!doomed || reachesOut) {
		return nil
	}
	owed, err := progressStore.InProgress(ctx)
	if err != nil {
		return err
	}
	if doomed || progressStore.Empty() {
		return progressStore.RemoveAll(ctx)
	}
	for _, subject := range owed {
		r.Log.Warn(owedWarning(subject))
	}
	return state.Update(ctx, (*statesecret.Record).Retire)
}

func owedWarning(subject kube.Key) string {
	name := "the workflow"
	if subject != noSubject {
		name = subject.String()
	}
	return name + " has a tick or once in progress, whose finally has not run; it does if the workflow runs again"
}
