package controller

import (
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
)

// writeStatus writes what the run did to the subject's status, together with the ready condition.
func (p pass) writeStatus(session *ownership.Session, result interpreter.Result) interpreter.Result {
	if result.Kind == outcome.Pending || session.Subject() == nil {
		return result
	}
	err := p.flushWith(session, result.Ending)
	if result = and(result, err); err != nil && result.Kind != outcome.Pending {
		// The fault may lie in a field that a step set, and then the condition alone can still say so.
		session.DiscardStatus()
		_ = p.flushWith(session, result.Ending)
	}
	if p.journal != nil && len(p.journal.Progress().Status) > len(session.Owed()) {
		result = p.save(session, result)
	}
	return result
}

func (p pass) flushWith(session *ownership.Session, ending interpreter.Ending) error {
	if ending.Kind == outcome.Finished {
		ending = p.subject.timerTrouble
	}
	if ready := p.program.Ready; ready != nil {
		condition := map[string]any{"type": ready.Type, "status": "True", "reason": ready.Reason}
		if r := reportOf(session, ending); r.kind != outcome.Finished {
			condition["status"], condition["reason"], condition["message"] = "False", r.reason, r.message
		}
		if err := session.SetStatus(p.ctx, session.Self(), plugin.StatusChange{Conditions: []map[string]any{condition}}); err != nil {
			return err
		}
	}
	return session.Flush(p.ctx)
}
