package replica

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/webhook"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

func (m *member) retiree() retiree {
	return retiree{m.id, m.uid, m.log, m.options.Client, m.options.StateNamespace, m.options.Pool.Share(m.id.Namespace, m.id.Name)}
}

// retire handles a Workflow that is being deleted. Each shard runs what it owes and releases its own subjects, since only it knows that it
// has stopped adding finalizers to them, and says so in the status. Once all have, one removes the Workflow's
// finalizer.
func (m *member) retire(o *kube.Object) error {
	m.stopRunning(func(s *share) bool { return !s.retiring })
	m.halted = workflowstatus.Problem{Reason: "Deleting", Message: "its subjects are being released"}
	if !slices.Contains(o.Finalizers(), workflowcrd.Finalizer) {
		m.generation = o.Generation()
		return nil
	}
	m.compile(o)
	paid, err := false, m.recallLastGood(o)
	if err == nil {
		paid, err = m.payWhatIsOwed()
	}
	if err == nil && !paid {
		m.halted.Message = "it goes once each tick and once in progress has had its answers, and has run its finally"
		return nil
	}
	if err == nil {
		err = m.releaseShares()
	}
	if err == nil && m.allReleased(o) {
		ctx := m.fenced(m.anyShare())
		if err = m.retiree().forget(ctx); err == nil {
			err = m.setFinalizer(ctx, o, false)
		}
	}
	if err != nil && !kube.IsStale(err) {
		m.halted.Message = "its subjects cannot be released: " + err.Error()
	}
	return err
}

// payWhatIsOwed has each share run the finally of every tick and once that has begun, and reports whether all have.
func (m *member) payWhatIsOwed() (done bool, err error) {
	m.stopRunning(func(s *share) bool { return !s.retiring })
	done = true
	for _, s := range m.shares {
		if s.running == nil && !s.retired {
			if s.retired, err = m.owesNothing(); err == nil && !s.retired {
				err = m.start(s, true)
			}
		}
		if err != nil {
			return false, err
		}
		if s.running != nil && s.running.Retired() {
			s.stop()
			s.retired = true
		}
		// An answer that is stored after the workflow has been forgotten would stay for ever.
		done = done && s.retired && !s.awaitsAnswers()
	}
	return done, nil
}

// owesNothing spares a workflow that has stored no progress a start. It fails for one that owes a finally and is not loaded.
func (m *member) owesNothing() (bool, error) {
	state, err := m.retiree().loadState(m.ctx)
	if state == nil || !state.Record().Progress {
		return err == nil, err
	}
	if m.program != nil {
		return false, nil
	}
	owes, err := m.retiree().owesFinally(m.ctx, state)
	if owes {
		err = fmt.Errorf("it owes a finally, and is not loaded: %s", m.invalid.Message)
	}
	return err == nil, err
}

func (m *member) releaseShares() error {
	for _, s := range m.shares {
		if s.released {
			continue
		}
		if err := m.retiree().release(m.fenced(s), s.shard); err != nil {
			return err
		}
		s.released = true
	}
	return nil
}

func (m *member) allReleased(o *kube.Object) bool {
	parts := workflowstatus.On(o).Shards
	for index := range m.options.Shards {
		elsewhere := slices.ContainsFunc(parts, func(p workflowstatus.Part) bool { return p.Shard == index && p.Of == m.options.Shards && p.Released })
		if m.shares[index] == nil && !elsewhere {
			return false
		}
	}
	return true
}

// retireVanished tries once to release the subjects of a Workflow whose finalizer someone else removed.
func (m *member) retireVanished() {
	m.stopRunning(func(*share) bool { return true })
	if err := m.releaseShares(); err != nil {
		m.log.Error("deleted, and its subjects could not be released; flowd release frees them", "error", err)
	} else if len(m.shares) > 0 {
		m.log.Info("deleted")
	}
}

// A retiree is a Workflow resource that is being deleted, and no longer runs here.
type retiree struct {
	id  mark.Workflow
	uid string
	log *slog.Logger
	// client is flowd's own.
	client         *kube.Client
	stateNamespace string
	share          capacity.Share
}

// loadState returns nil if the resource never ran, or another of the same name has run since.
func (r retiree) loadState(ctx context.Context) (*statesecret.State, error) {
	state := statesecret.NewState(r.client, r.stateNamespace, r.id)
	if err := state.Load(ctx); err != nil || state.Record().Resource != r.uid {
		return nil, err
	}
	return state, nil
}

// owesFinally is false once the account is gone, since nothing can run then.
func (r retiree) owesFinally(ctx context.Context, state *statesecret.State) (bool, error) {
	exists, err := r.client.Exists(ctx, kube.ServiceAccounts, kube.ServiceAccounts.Key(r.id.Namespace, state.Record().Account))
	if !exists {
		return false, err
	}
	progressStore := statesecret.NewProgressStore(state, nil).Within(r.share)
	defer progressStore.Close()
	return progressStore.OwesFinally(ctx)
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
		ID: r.id, State: state, Share: r.share, Mine: func(subject kube.Key) bool { return part.Has(r.id, subject) },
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
	dropped, err := state.DropInbox(ctx)
	if webhook.LogDropped(r.log, dropped); err != nil {
		return err
	}
	namespace, err := r.client.List(ctx, kube.Namespaces, "", kube.Named(r.id.Namespace))
	if err != nil {
		return err
	}
	record, progressStore := state.Record(), statesecret.NewProgressStore(state, nil).Within(r.share)
	defer progressStore.Close()
	warnings, err := progressStore.Unfinished(ctx)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		r.log.Warn(warning)
	}
	doomed := len(namespace.Objects) == 0 || namespace.Objects[0].Terminating()
	reachesOut := slices.ContainsFunc(record.Places(), func(kind statesecret.Kind) bool { return kind.Namespace != r.id.Namespace })
	if record.Unreleased && (!doomed || reachesOut) {
		return nil
	}
	if doomed || progressStore.Empty() {
		return progressStore.RemoveAll(ctx)
	}
	return state.Retire(ctx)
}
