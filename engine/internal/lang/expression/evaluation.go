package expression

import (
	"errors"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
)

// Work is counted, not timed, so that an expression passes or fails alike on every machine.
// A step is about a nanosecond on a 2 GHz core, or one byte read.
const (
	maxSteps  = 4_000_000_000
	callSteps = 200
	itemSteps = 40
	nodeSteps = 15
	// paceSteps is how much work goes by between two looks at whose turn it is.
	paceSteps = 500_000
)

// Memory is counted as it is taken and never given back.
const (
	maxBytes   = 256 << 20
	itemBytes  = 16
	entryBytes = 48
	mapBytes   = 300
)

var (
	errSteps  = errors.New("the expression takes too many steps; look for a loop inside a loop")
	errMemory = errors.New("the expression needs more than 256 MiB of memory")
)

// evaluation is the state of one call of Eval.
type evaluation struct {
	scope *Scope
	env   *Env
	steps int64
	bytes int64
	// paced is the part of steps for which the run has waited its turn.
	paced int64
	// maxSteps and maxBytes are the constants, except in a test.
	maxSteps, maxBytes int64
	// mayRepeat is set once a value may hold another many times. That is cheap to build but not
	// for whoever walks the result, so the result is weighed.
	mayRepeat bool
	// hidesRandom is the Expression's.
	hidesRandom bool
	patterns    map[string]*pattern
	stack       [6]any
}

func (e *evaluation) spend(steps int) error {
	if e.steps += int64(steps); e.steps > e.maxSteps {
		return errSteps
	}
	if e.steps-e.paced < paceSteps {
		return nil
	}
	e.budget().pace(e.steps - e.paced)
	e.paced = e.steps
	return e.budget().Interrupted()
}

// budget is nil when a value is only being weighed.
func (e *evaluation) budget() *Budget {
	if e.env == nil {
		return nil
	}
	return e.env.Budget
}

// borrow waits for memory that is about to be used, and for the turn to fill it. It lasts until the evaluation ends.
func (e *evaluation) borrow(bytes int64) error {
	err := e.budget().cover(e.bytes + bytes)
	if err == nil {
		e.budget().pace(bytes)
	}
	return err
}

func (e *evaluation) allocate(bytes int) error {
	if e.bytes += int64(bytes); e.bytes > e.maxBytes {
		return errMemory
	}
	return e.borrow(0)
}

// afford checks, before they are made, that count things of this size would fit. It charges nothing.
func (e *evaluation) afford(count, size int64) error {
	if size > 0 && count > (e.maxBytes-e.bytes)/size {
		return errMemory
	}
	return e.borrow(max(0, count*size))
}

// weigh returns about how many bytes v would take if nothing in it were shared. It fails for a value too large to walk.
func (e *evaluation) weigh(v any, depth int) (int, error) {
	if depth > value.MaxDepth {
		return 0, value.ErrTooDeep
	}
	weight := itemBytes + depth // The depth stands for indentation.
	add := func(extra int, item any) error {
		itemWeight, err := e.weigh(item, depth+1)
		if weight += extra + itemWeight; int64(weight) > e.maxBytes {
			return errMemory
		}
		return err
	}
	switch v := v.(type) {
	case string:
		weight += len(v)
	case []any:
		for _, item := range v {
			if err := add(0, item); err != nil {
				return 0, err
			}
		}
	case map[string]any:
		for key, item := range v {
			if err := add(len(key), item); err != nil {
				return 0, err
			}
		}
	}
	return weight, e.spend(itemSteps)
}

// size is the memory that v itself takes, without what its items point to.
func size(v any) int {
	switch v := v.(type) {
	case string:
		return len(v)
	case []any:
		return itemBytes * len(v)
	case map[string]any:
		return mapBytes + entryBytes*len(v)
	}
	return 0
}

// normal normalises v, but trusts a list or map to be normal inside.
func normal(v any) (any, error) {
	switch typed := v.(type) {
	case nil, bool, int64, string, time.Time, time.Duration, value.Sentinel:
		return v, nil
	case []any:
		if typed != nil {
			return v, nil
		}
	case map[string]any:
		if typed != nil {
			return v, nil
		}
	}
	return value.Normalize(v)
}

func chargeResult(e *evaluation, args []any) (any, error) {
	return args[0], e.allocate(size(args[0]))
}
