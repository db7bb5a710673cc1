package compile

import (
	"slices"

	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// maxHops is how many runs a value is followed through, from one field of the subject to the next.
const maxHops = 3

// traceFeedback follows what reconciles and ticks write to their subject into later reconciles, and adds to what
// is deciding there. The first trace of the steps must have ended.
func (t *influenceAnalysis) traceFeedback(p *program.Program) program.Feedback {
	firstRun, byRun, ticks := t.writer, t.written, t.token()
	t.again, t.writer, t.written = true, ticks, nil
	before := len(t.plugins)
	for _, cron := range p.Crons {
		t.trace(cron, true)
	}
	byTicks, tickSteps := t.written, slices.Clone(t.plugins[before:])
	if byRun == nil && byTicks == nil {
		return program.Feedback{}
	}

	all := t.deciding
	for hop := 1; ; hop++ {
		t.self, t.written, t.deciding, t.writer = influence.Either(byRun, byTicks), nil, nil, t.token()
		t.trace(program.Steps(p.Steps), false)
		if byRun, all = t.written, influence.Join(all, t.deciding); !t.deciding.Steps()[firstRun] {
			break
		}
		if hop == maxHops {
			// It may go round for ever, so all that is written is taken to bear.
			all = influence.Join(all, byRun.All())
			break
		}
	}
	t.deciding = all
	deciding := all.Steps()
	return program.Feedback{
		Present: deciding[firstRun] || deciding[ticks], FromTicks: deciding[ticks],
		FromTicksReads: slices.ContainsFunc(tickSteps, func(s *program.Step) bool { return deciding[s.Ordinal] }),
	}
}
