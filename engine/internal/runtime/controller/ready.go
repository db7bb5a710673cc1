package controller

import (
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
)

// writeStatus writes what the run did to the subject's status, together with the ready condition.
func (p pass) writeStatus(session *ownership.Session, result interpreter.Result) interpreter.Result {
	if result.Kind == outcome.Pending || session.Subject() == nil {
		return result
	}
	writing, saving := session.Status().Finish(p.ctx, func(refusal error) map[string]any {
		return p.readyCondition(session, and(result, refusal).Ending)
	})
	return and(and(result, writing), saving)
}

// readyCondition is nil if the workflow has none.
func (p pass) readyCondition(session *ownership.Session, ending interpreter.Ending) map[string]any {
	ready := p.program.Ready
	if ready == nil {
		return nil
	}
	if ending.Kind == outcome.Finished {
		ending = p.subject.timerTrouble
	}
	condition := map[string]any{"type": ready.Type, "status": "True", "reason": ready.Reason}
	if r := reportOf(session, ending); r.kind != outcome.Finished {
		condition["status"], condition["reason"], condition["message"] = "False", r.reason, r.message
	}
	return condition
}
