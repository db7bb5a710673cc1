package compile

import (
	"slices"

	"flowd.dev/flowd/engine/internal/influence"
	"flowd.dev/flowd/engine/internal/program"
)

// traceFeedback finds out whether what a reconcile or a tick writes to its subject bears on the objects of a later
// reconcile. If so, it returns all that bears on those writes, since a value may pass from field to field.
func (t *tracing) traceFeedback() (feeding *influence.Cause) {
	t.again = true
	byReconcile, byTick := t.writer, t.token()
	t.writer = byTick
	first := len(t.plugins)
	for _, cron := range t.program.Crons {
		t.list(cron.Steps, surroundings{scope: t.root, once: true})
	}
	tickSteps := slices.Clone(t.plugins[first:])
	if t.written == nil {
		return nil
	}

	stored := t.written
	t.self, t.written, t.writer = stored, nil, byReconcile
	t.list(t.program.Steps, surroundings{scope: t.root})
	deciding := t.deciding.Steps()
	if !deciding[byReconcile] && !deciding[byTick] {
		return nil
	}
	if deciding[byReconcile] {
		feeding = t.written.All()
	}
	deciding = influence.Join(t.deciding, feeding).Steps()
	t.program.Feedback = program.Feedback{
		Present: true, FromTicks: deciding[byTick],
		FromTicksReads: slices.ContainsFunc(tickSteps, func(s *program.Step) bool { return deciding[s.Ordinal] }),
	}
	return feeding
}
