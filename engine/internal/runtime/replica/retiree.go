package replica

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

// A retiree is a Workflow resource that is being deleted, and no longer runs here.
type retiree struct {
	id  mark.Workflow
	uid string
	log *slog.Logger
	// client is flowd's own.
	client         *kube.Client
	stateNamespace string
}

// loadState returns nil if the resource never ran, or another of the same name has run since.
func (r retiree) loadState(ctx context.Context) (*statesecret.State, error) {
	state := statesecret.NewState(r.client, r.stateNamespace, r.id)
	if err := state.Load(ctx); err != nil || state.Record().Resource != r.uid {
		return nil, err
	}
	return state, nil
}

// release lets go of one shard's subjects and their objects, and deletes nothing. It acts as the workflow did.
// Where that cannot be done any more, flowd removes its own finalizer as itself, and touches nothing else.
func (r retiree) release(ctx context.Context, part shard.Shard) error {
	state, err := r.loadState(ctx)
	if state == nil {
		return err
	}
	key := kube.ServiceAccounts.Key(r.id.Namespace, state.Record().Account)
	retirement := ownership.Retirement{
		ID: r.id, State: state, Mine: func(subject kube.Key) bool { return part.Has(r.id, subject) },
		Done:    func(key kube.Key, what string) { r.log.Info("released", "object", key.String()+" "+what) },
		Skipped: func(error) {},
	}
	if retirement.Client, err = r.client.As(kube.AccountUser(key.Namespace, key.Name)); err != nil {
		return err
	}
	exists, err := r.client.Exists(ctx, kube.ServiceAccounts, key)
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
	retirement.Client, retirement.Refused = r.client, nil
	if err := retirement.Abandon(ctx, ""); err != nil {
		return fmt.Errorf("%w; and as flowd: %w", refusal, err)
	}
	r.log.Warn("removed flowd's own finalizer, but could not release everything; for the rest: flowd release "+
		r.id.String()+" --state-namespace "+r.stateNamespace, "error", refusal)
	return state.Update(ctx, func(record *statesecret.Record) { record.Unreleased = true })
}

// forget removes what is stored of a resource once every shard has released it. Progress stays for as long as
// its namespace does, so that no once fires again if the workflow returns.
func (r retiree) forget(ctx context.Context) error {
	state, err := r.loadState(ctx)
	if state == nil {
		return err
	}
	namespace, err := r.client.List(ctx, kube.Namespaces, "", kube.Named(r.id.Namespace))
	if err != nil {
		return err
	}
	record, progressStore := state.Record(), statesecret.NewProgressStore(state, nil)
	doomed := len(namespace.Objects) == 0 || namespace.Objects[0].Terminating()
	reachesOut := slices.ContainsFunc(record.Places(), func(kind statesecret.Kind) bool { return kind.Namespace != r.id.Namespace })
	if record.Unreleased && (!doomed || reachesOut) {
		return nil
	}
	warnings, err := progressStore.Unfinished(ctx)
	if err != nil {
		return err
	}
	if doomed || progressStore.Empty() {
		return progressStore.RemoveAll(ctx)
	}
	for _, warning := range warnings {
		r.log.Warn(warning)
	}
	return state.Update(ctx, (*statesecret.Record).Retire)
}
