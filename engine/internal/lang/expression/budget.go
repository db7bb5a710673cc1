package expression

import (
	"errors"
	"fmt"
)

// These limit all the evaluations of one run together, or those made while compiling one workflow.
const (
	maxRunSteps = 4 * maxSteps
	maxRunBytes = 2 * maxBytes
	maxRunItems = 5_000_000
)

var (
	errRunSteps  = errors.New("the workflow takes too many steps in one run; look for a loop inside a loop")
	errRunMemory = fmt.Errorf("the values of one run need more than %d MiB of memory", maxRunBytes>>20)
	errRunItems  = fmt.Errorf("the loops of one run have more than %d items in all", maxRunItems)
	errTooLarge  = fmt.Errorf("the value is larger than %d MiB, counting each repeat of a part", maxBytes>>20)
)

// A Budget is what a run has used. A nil one limits only each expression and value by itself.
type Budget struct {
	steps, bytes, items int64
	// Shrink, if set, divides every limit, so that a test reaches one quickly.
	Shrink int64
}

// Fresh returns an unused budget with the same limits.
func (b *Budget) Fresh() *Budget {
	if b == nil {
		return &Budget{}
	}
	return &Budget{Shrink: b.Shrink}
}

func (b *Budget) share(limit int64) int64 {
	if b == nil || b.Shrink == 0 {
		return limit
	}
	return limit / b.Shrink
}

// Spend charges for work. A step is about a nanosecond.
func (b *Budget) Spend(steps int) error {
	if b != nil {
		if b.steps += int64(steps); b.steps > b.share(maxRunSteps) {
			return errRunSteps
		}
	}
	return nil
}

// Keep charges for memory that a value holds, and for filling it.
func (b *Budget) Keep(bytes int) error {
	if err := b.Spend(bytes); b == nil || err != nil {
		return err
	}
	if b.bytes += int64(bytes); b.bytes > b.share(maxRunBytes) {
		return errRunMemory
	}
	return nil
}

// Kept is what Keep has charged so far.
func (b *Budget) Kept() int64 { return b.bytes }

// Release gives back all that has been kept since Kept gave this amount.
func (b *Budget) Release(to int64) { b.bytes = to }

// Loop charges for the items of a loop.
func (b *Budget) Loop(items int) error {
	if b != nil {
		if b.items += int64(items); b.items > b.share(maxRunItems) {
			return errRunItems
		}
	}
	return nil
}

// Weigh returns about how many bytes v would take if nothing in it were shared. A value that holds another many times
// is cheap to build and slow to walk, so only a value that Weigh accepts is safe to walk.
func (b *Budget) Weigh(v any) (int, error) {
	if err := b.Spend(0); err != nil {
		return 0, err
	}
	e := evaluation{maxSteps: b.share(maxSteps), maxBytes: b.share(maxBytes)}
	weight, err := e.weigh(v, 0)
	if errors.Is(err, errMemory) {
		err = errTooLarge
	}
	if spent := b.Spend(int(e.steps)); err == nil {
		err = spent
	}
	return weight, err
}

// Hold weighs a value, and charges for that much memory.
func (b *Budget) Hold(v any) error {
	weight, err := b.Weigh(v)
	if err != nil {
		return err
	}
	return b.Keep(weight)
}

// charge adds the cost of an evaluation that has ended. The memory that it took counts as kept, unless its result is a
// number, a boolean or the like, which cannot hold any.
func (b *Budget) charge(e *evaluation, result any) error {
	made := int(min(e.bytes, e.maxBytes))
	if err := b.Spend(int(min(e.steps, e.maxSteps))); err != nil {
		return err
	}
	if size(result) == 0 {
		return b.Spend(made)
	}
	return b.Keep(made)
}
