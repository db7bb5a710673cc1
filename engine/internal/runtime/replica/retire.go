package replica

import (
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

func (m *member) retiree() retiree {
	return retiree{m.id, m.uid, m.log, m.options.Client, m.options.StateNamespace}
}

// retire handles a Workflow that is being deleted. Each shard releases its own subjects, since only it knows that it
// has stopped adding finalizers to them, and says so in the status. Once all have, one removes the Workflow's
// finalizer.
func (m *member) retire(o *kube.Object) error {
	m.stopRunning(func(*share) bool { return true })
	m.invalid, m.generation = workflowstatus.Problem{}, o.Generation()
	m.halted = workflowstatus.Problem{Reason: "Deleting", Message: "its subjects are being released"}
	if !slices.Contains(o.Finalizers(), workflowcrd.Finalizer) {
		return nil
	}
	err := m.releaseShares()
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
