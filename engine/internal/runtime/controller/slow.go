package controller

import (
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
)

// sitOut stands in for a reconcile during the pause of a write loop. A once that has begun goes on.
// It leaves the ready condition alone, which may be the very field that is fought over.
func (p pass) sitOut(session *ownership.Session, loop error) {
	result := p.flush(session, p.save(session, interpreter.Steps(p.ctx, p.setting(session), interpreter.Paused)))
	p.conclude(session, p.judged(session, and(result, loop)))
}

// judged shows the guard a reconcile that has made its last write, and adds the wake-up that the guard asks for.
func (p pass) judged(session *ownership.Session, result interpreter.Result) interpreter.Result {
	result.WakeAt = earliest(result.WakeAt, session.Loops().Judge(result.Kind, p.track.prompted))
	p.track.prompted = false
	return result
}
