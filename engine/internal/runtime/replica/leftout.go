package replica

import (
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// mindLeftOut is for a Workflow that the watch no longer has. If it still exists the roster has left it out, and then
// it stops as it would with flowd: nothing is released.
func (m *member) mindLeftOut() error {
	if m.uid == "" {
		return nil
	}
	if m.followLeases(definition{object: m.last}); len(m.shares) == 0 {
		return nil
	}
	m.stopRunning(func(*share) bool { return true })
	return kube.WithRoomFor(m.ctx, m.last, func() error {
		live, err := m.options.Client.Get(m.ctx, kube.Workflows, m.last.Key)
		if live == nil || live.UID != m.uid {
			return err
		}
		m.halted = workflowstatus.Problem{Reason: noRoomReason, Message: leftOutMessage}
		if err := m.publishOn(live, definition{object: live}, true); err != nil {
			return err
		}
		m.close()
		return nil
	})
}
