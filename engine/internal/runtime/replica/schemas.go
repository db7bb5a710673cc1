package replica

import (
	"fmt"

	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// runsBy notes the verdict by which the member's program runs.
func (m *member) runsBy(v fieldcheck.Verdict) {
	m.current.cancel()
	m.current = &candidate{verdict: v, cancel: func() {}}
}

// mindSchemas checks the running version again if its schemas have changed. If they now refuse it, the member forgets
// it, so that the rest of the sync finds what a start would.
func (m *member) mindSchemas() {
	c := m.current
	// An outage has its own back-off.
	outdated := c.verdict.Outage == nil && m.options.Fields.Outdated(c.verdict)
	if m.program == nil || !c.due.Swap(false) && !outdated {
		return
	}
	m.judge(c, func() fieldcheck.Verdict { return m.options.Fields.Recheck(m.ctx, m.program, m.fileCRDs(), c.verdict) })
	if c.verdict.Refusal == nil {
		return
	}
	m.runsBy(fieldcheck.Verdict{})
	m.dropCandidate()
	m.program, m.misread = nil, true
	m.reload.due.Store(m.uid != "")
}

// storeMisread comes after the stop. Any write to a subject now drops the lost field, which the next start must not
// take for the subject's own change.
func (m *member) storeMisread() error {
	if m.misread && len(m.shares) > 0 {
		ctx := m.fenced(m.anyShare())
		state, err := m.retiree().loadState(ctx)
		if state != nil && state.Stored() {
			err = state.Update(ctx, func(r *statesecret.Record) { r.NoteMisread(max(m.options.Shards, 1)) })
		}
		if err != nil {
			return fmt.Errorf("note that a CRD has lost a field: %w", err)
		}
	}
	m.misread = false
	return nil
}
