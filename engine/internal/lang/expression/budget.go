package expression

import (
	"errors"
	"fmt"
	"time"

	"flowd.dev/flowd/engine/internal/data/capacity"
)

// These limit all the evaluations of one run together, or those made while compiling one workflow.
const (
	maxRunSteps = 4 * maxSteps
	maxRunBytes = 2 * maxBytes
	maxRunItems = 5_000_000
)

// Whoever encodes, copies or compares a value takes some steps for each byte of it, and makes some copies of its text.
const handlingSteps, handlingCopies = 4, 3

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
	// Claim, if set, is where the memory and the time come from. Using the budget may then wait for other runs.
	Claim *capacity.Claim
	// borrowed is memory that a step needs only while it runs, and claimed all that has been taken from the Claim.
	borrowed, claimed int64
}

// Fresh returns an unused budget with the same limits.
func (b *Budget) Fresh() *Budget {
	if b == nil {
		return &Budget{}
	}
	return &Budget{Shrink: b.Shrink, Claim: b.Claim}
}

func (b *Budget) share(limit int64) int64 {
	if b == nil || b.Shrink == 0 {
		return limit
	}
	return limit / b.Shrink
}

// Spend charges for work. A step is about a nanosecond.
func (b *Budget) Spend(steps int) error {
	err := b.count(int64(steps))
	if err == nil {
		b.pace(int64(steps))
	}
	return err
}

func (b *Budget) count(steps int64) error {
	if b != nil {
		if b.steps += min(steps, maxRunSteps+1); b.steps > b.share(maxRunSteps) {
			return errRunSteps
		}
	}
	return nil
}

// pace waits for the run's turn to do some work.
func (b *Budget) pace(steps int64) {
	if b != nil {
		b.Claim.Work(time.Duration(steps))
	}
}

// Interrupted returns an error if the run must stop to make room for others. Spend and Weigh do not, since they also
// come between an effect and the storing of its result.
func (b *Budget) Interrupted() error {
	if b == nil {
		return nil
	}
	return b.Claim.Err()
}

// cover waits until the claim has all that is kept and borrowed, and some more.
func (b *Budget) cover(more int64) error {
	if b == nil || b.bytes+b.borrowed+more <= b.claimed {
		return nil
	}
	lacking := b.bytes + b.borrowed + more - b.claimed
	err := b.Claim.Take(lacking)
	if err == nil {
		b.claimed += lacking
	}
	return err
}

// trim gives the claim back what is neither kept nor borrowed.
func (b *Budget) trim() {
	if b != nil && b.claimed > b.bytes+b.borrowed {
		b.Claim.Give(b.claimed - b.bytes - b.borrowed)
		b.claimed = b.bytes + b.borrowed
	}
}

// Borrow takes memory until Repay. It counts towards the process's memory for runs, but not towards the run's own limit.
func (b *Budget) Borrow(bytes int64) error {
	err := b.cover(bytes)
	if b != nil && err == nil {
		b.borrowed += bytes
	}
	return err
}

// Repay gives back all that has been borrowed.
func (b *Budget) Repay() {
	if b != nil {
		b.borrowed = 0
		b.trim()
	}
}

// Handle charges for handing a value to code that does not count its own work, and borrows what that may need.
func (b *Budget) Handle(v any) error {
	weight, err := b.Weigh(v)
	if err == nil {
		err = b.Spend(handlingSteps * weight)
	}
	if err != nil {
		return err
	}
	return b.Borrow(handlingBytes(v, weight))
}

// handlingBytes allows for escapes, unless the value is too small for them to matter.
func handlingBytes(v any, weight int) int64 {
	if weight > 16<<10 {
		weight += escapeBytes(v)
	}
	return handlingCopies * int64(weight)
}

// escapeBytes is the most that escapes add to a value's text in JSON.
func escapeBytes(v any) (bytes int) {
	switch v := v.(type) {
	case string:
		for i := range len(v) {
			if c := v[i]; c == '\n' || c == '"' || c == '\\' {
				bytes++
			} else if c < ' ' || c > '~' || c == '<' || c == '>' || c == '&' {
				bytes += len(`\u0000`) - 1
			}
		}
	case []any:
		for _, item := range v {
			bytes += escapeBytes(item)
		}
	case map[string]any:
		for key, item := range v {
			bytes += escapeBytes(key) + escapeBytes(item)
		}
	}
	return bytes
}

// Keep charges for memory that a value holds, and for filling it.
func (b *Budget) Keep(bytes int) error {
	if err := b.Spend(bytes); b == nil || err != nil {
		return err
	}
	if b.bytes += int64(bytes); b.bytes > b.share(maxRunBytes) {
		return errRunMemory
	}
	return b.cover(0)
}

// Kept is what Keep has charged so far.
func (b *Budget) Kept() int64 { return b.bytes }

// Release gives back all that has been kept since Kept gave this amount.
func (b *Budget) Release(to int64) {
	b.bytes = to
	b.trim()
}

// loopItemBytes is the memory of an item of a loop, with its key and its variables.
const loopItemBytes = 250

// Loop charges for the items of a loop, and waits for the memory to make them.
func (b *Budget) Loop(items int) error {
	if b != nil {
		if b.items += int64(items); b.items > b.share(maxRunItems) {
			return errRunItems
		}
	}
	return b.cover(int64(items) * loopItemBytes)
}

// HoldItems keeps the memory that Loop has just waited for, until free is called.
func (b *Budget) HoldItems(items int) (free func()) {
	held := max(0, min(int64(items)*loopItemBytes, b.claimed-b.bytes-b.borrowed))
	b.claimed -= held
	return func() { b.Claim.Give(held) }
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
	made := min(e.bytes, e.maxBytes)
	defer b.trim()
	b.pace(min(e.steps-e.paced, paceSteps))
	if err := b.count(min(e.steps, e.maxSteps) + made); b == nil || err != nil || size(result) == 0 {
		return err
	}
	b.bytes += made
	return b.Keep(0)
}
