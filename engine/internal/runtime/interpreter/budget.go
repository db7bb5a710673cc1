package interpreter

import (
	"cmp"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// What the interpreter itself takes, in the budget's steps and bytes.
const (
	itemSteps   = 3000
	objectSteps = 200
	entrySteps  = 50
	objectBytes = 16
	errorBytes  = 500
)

// A meter charges the interpreter's own work and memory to the budget that expressions use. Most charges ignore the
// error of a budget that has run out, since the next expression or read fails with it.
type meter struct {
	env   *expression.Env
	tally *tally
	// reads counts the reads of the cluster.
	reads int
	// reserve is the budget of every finally, which must run even when the steps have used up theirs.
	reserve *expression.Budget
}

// step charges for running one step or item. It gives memory back if nothing of the step lives on.
func (m *meter) step(s *program.Step, run func() (any, Ending)) (any, Ending) {
	failures := func() int { return len(m.tally.continued) + len(m.tally.noticed) }
	budget := m.env.Budget
	if err := budget.Interrupted(); err != nil {
		return nil, EndingOf(err)
	}
	kept, caught, reads := budget.Kept(), failures(), m.reads
	_ = budget.Spend(itemSteps)
	defer budget.Repay()
	output, e := run()
	if !s.Needed() {
		if output = nil; caught == failures() {
			budget.Release(kept)
		}
	} else if list, _ := output.([]any); s.Plugin != nil && reads != m.reads {
		// The objects themselves were claimed as they were read, so only the list is charged.
		_ = budget.Keep(objectBytes * len(list))
	} else if s.Plugin != nil {
		_ = budget.Hold(output)
	}
	if e.Err != nil {
		_ = budget.Keep(errorBytes + len(e.Err.Error()))
	}
	return output, e
}

// read charges for a read of the cluster, and refuses it if the budget has run out.
func (m *meter) read(read func() ([]plugin.Object, error)) ([]plugin.Object, error) {
	if err := m.env.Budget.Spend(0); err != nil {
		return nil, outcome.Terminalf("%w", err)
	}
	found, err := read()
	m.reads++
	_ = m.env.Budget.Spend(objectSteps * len(found))
	return found, err
}

func (h *host) Spend(work time.Duration) error {
	budget := h.vars.env.Budget
	return overLimit(cmp.Or(budget.Spend(int(max(work, 0))), budget.Interrupted()))
}

func (h *host) Reserve(bytes int) error {
	return overLimit(h.vars.env.Budget.Borrow(int64(max(bytes, 0))))
}

func overLimit(err error) error {
	if err == nil {
		return nil
	}
	return outcome.Terminalf("%w", err)
}

// copied charges for copying a map.
func (m *meter) copied(entries int) { _ = m.env.Budget.Spend(entrySteps * entries) }

// useReserve switches to the reserve until done is called.
func (m *meter) useReserve() (done func()) {
	outer := m.env.Budget
	m.reserve = cmp.Or(m.reserve, outer.Fresh())
	m.env.Budget = m.reserve
	return func() { m.env.Budget = outer }
}
