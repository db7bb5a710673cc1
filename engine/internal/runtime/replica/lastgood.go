package replica

import (
	"encoding/json"
	"errors"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const (
	lastGoodGoesOn = "\nThe last good version goes on."
	// recallBytes is for reading the largest spec that a server stores.
	recallBytes = 8 << 20
)

func (m *member) compileResource(o *kube.Object, spec json.RawMessage) (*program.Program, error) {
	compiled, err := interpreter.Guard(func() (*program.Program, error) { return m.compileInRoom(o, spec) })
	if err == nil && kube.AccountUser(m.id.Namespace, compiled.ServiceAccount) == m.resources.self {
		return nil, errors.New("spec.serviceAccountName: this is flowd's own account, which no Workflow may act as")
	}
	if err == nil {
		compiled.Spec = spec
	}
	return compiled, err
}

// recallLastGood takes up the version that last ran, if the present one is refused and this process knows no other.
// That version must pass the same checks as any.
func (m *member) recallLastGood(o *kube.Object) error {
	again := m.recalled == o.Generation()
	if m.program != nil || m.invalid == (workflowstatus.Problem{}) || again && !m.current.due.Load() {
		return nil
	}
	spec, err := m.lastSpec()
	if err != nil {
		return err
	}
	m.current.due.Store(false)
	if m.recalled = o.Generation(); spec == nil {
		return nil
	}
	p, err := m.compileResource(o, spec)
	var verdict fieldcheck.Verdict
	if err == nil {
		_, err = interpreter.Guard(func() (any, error) { verdict = m.options.Fields.Check(m.ctx, p, nil); return nil, verdict.Refusal })
	}
	if verdict.Refusal != nil {
		// It has run, so a CRD has lost the field since. That may come back.
		if m.judge(m.current, func() fieldcheck.Verdict { return verdict }); again {
			return nil
		}
		m.misread = true
	}
	crowded := errors.Is(err, capacity.ErrNoRoom)
	if crowded && m.invalid.Reason == noRoomReason {
		// That has been logged, and both versions are tried again.
		return nil
	}
	if err != nil {
		if m.log.Error("the last good version cannot go on", "error", err); crowded {
			m.reloadAfter(crowdedPause())
		}
		return nil
	}
	m.log.Warn("the last good version goes on")
	m.program = p
	m.judge(m.current, func() fieldcheck.Verdict { return verdict })
	m.invalid.Message += lastGoodGoesOn
	return nil
}

func (m *member) lastSpec() (spec json.RawMessage, err error) {
	err = capacity.Borrow(m.ctx, recallBytes, func() error {
		state, err := m.retiree().loadState(m.ctx)
		if state != nil {
			spec, err = state.LastSpec(m.ctx)
		}
		return err
	})
	return spec, err
}
