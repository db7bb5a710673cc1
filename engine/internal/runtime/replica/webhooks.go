package replica

import (
	"flowd.dev/flowd/engine/internal/runtime/webhook"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// Receiver returns what takes the deliveries to this replica's workflows, whether or not it holds their Leases. The
// first call starts it, and must come after SetFiles or RunResources.
func (r *Replica) Receiver() *webhook.Receiver {
	r.startReceiver.Do(func() {
		o := r.options
		var expected []mark.Workflow
		r.mu.Lock()
		for id, m := range r.members {
			if file := m.defined.file; file != nil && len(file.Webhooks) > 0 {
				expected = append(expected, id)
			}
		}
		r.mu.Unlock()
		receiver := webhook.Start(webhook.Options{
			Own: r.cache(), StateNamespace: o.StateNamespace, Now: o.Clock.Now, LogFor: o.LogFor, Pool: o.Pool, Metrics: o.Metrics,
			Expected:       expected,
			KnowsWorkflows: func() bool { return r.resources == nil || *r.resources.health.Load() == nil },
		})
		r.mu.Lock()
		defer r.mu.Unlock()
		r.receiver.Store(receiver)
		for _, m := range r.members {
			m.route()
		}
	})
	return r.receiver.Load()
}

// route tells the receiver, if there is one, whether the workflow exists. The caller holds the replica's lock.
func (m *member) route() {
	switch receiver, d := m.receiver.Load(), m.defined; {
	case receiver == nil:
	case d.file != nil:
		receiver.Serve(m.id, "")
	case d.object != nil && !d.object.Terminating():
		receiver.Serve(m.id, d.object.UID)
	default:
		receiver.Refuse(m.id)
	}
}

// dropInbox is for a workflow that is gone without the usual retiring of a resource. It tries once.
func (m *member) dropInbox() {
	if len(m.shares) == 0 || m.program == nil || len(m.program.Webhooks) == 0 {
		return
	}
	m.stopRunning(func(*share) bool { return true })
	ctx, dropped := m.fenced(m.anyShare()), 0
	state := statesecret.NewState(m.options.Client, m.options.StateNamespace, m.id)
	err := state.Load(ctx)
	if err == nil && state.Record().Resource == m.uid {
		dropped, err = state.DropInbox(ctx)
	}
	if webhook.LogDropped(m.log, dropped); err != nil {
		m.log.Error("its deliveries could not be deleted; flowd release does that", "error", err)
	}
}
