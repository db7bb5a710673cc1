package interpreter

import (
	"cmp"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// What the interpreter itself takes, in the budget's steps and bytes.
const (
	itemSteps   = 3000
	objectSteps = 200
	entrySteps  = 50
	objectBytes = 16
	errorBytes  = 500
)

// accounted is perform or once, charged to the run's budget. Memory is given back if nothing of the step lives on.
func (r *interpreter) accounted(s *program.Step, at place) (output any, e Ending) {
	budget := r.Env.Budget
	kept, caught, reads := budget.Kept(), len(r.continued)+len(r.noticed), r.reads
	_ = budget.Spend(itemSteps) // The next expression fails.
	if s.Once != nil {
		output, e = r.once(s, at)
	} else {
		output, e = r.perform(s, at)
	}
	if s.Let == nil && !s.OutputRead {
		if output = nil; caught == len(r.continued)+len(r.noticed) {
			budget.Release(kept)
		}
	} else if list, _ := output.([]any); s.Plugin != nil && reads != r.reads {
		// The objects are the cache's.
		_ = budget.Keep(objectBytes * len(list))
	} else if s.Plugin != nil {
		_ = budget.Hold(output)
	}
	if e.Err != nil {
		_ = budget.Keep(errorBytes + len(e.Err.Error()))
	}
	return output, e
}

// useReserve changes the budget until done is called.
func (r *interpreter) useReserve() (done func()) {
	outer := r.Env.Budget
	r.reserve = cmp.Or(r.reserve, outer.Fresh())
	r.Env.Budget = r.reserve
	return func() { r.Env.Budget = outer }
}

// encode refuses a value that is too large to walk. Outputs may share parts, and so be far larger than their memory.
func (r *interpreter) encode(v any) (progress.Value, error) {
	if _, err := r.Env.Budget.Weigh(v); err != nil {
		return nil, outcome.Terminalf("a tick or once cannot store what it needs: %w", err)
	}
	return progress.Encode(v, r.Env.Secrets), nil
}
