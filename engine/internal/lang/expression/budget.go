package expression

import (
	"errors"
	"fmt"
)

// These are for all that one run, or the compiling of one workflow, evaluates.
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

// Weigh returns about how many bytes v would take if nothing in it were shared. A value that holds another many
// times is cheap to build, but not to walk. Once it has passed, it is safe to.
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

// Hold is Keep for a value's weight.
func (b *Budget) Hold(v any) error {
	weight, err := b.Weigh(v)
	if err != nil {
		return err
	}
	return b.Keep(weight)
}

// charge adds an evaluation that has ended. Whatever it made may be held by its result, unless that is a plain scalar.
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
