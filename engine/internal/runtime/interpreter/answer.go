package interpreter

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"weak"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
)

// callBytes is for the goroutines and buffers of a call in flight, and requestCopies for its request.
const callBytes, requestCopies = 48 << 10, 3

// An answer is the result of an outside call, which takes room in its tenant's share for as long as it is kept.
type answer struct {
	holding *capacity.Holding
	// request, reply and reserved are in bytes. The last is for a call that must not be repeated, whose result is
	// neither refused nor dropped.
	request, reserved int64
	// largest is what such a call reserves once its reply has outgrown that.
	largest int64
	reply   atomic.Int64
	result  atomic.Pointer[any]
	evicted atomic.Pointer[error]
}

func roomForCall(requestBytes int) int64 { return int64(callBytes + requestCopies*requestBytes) }

func answerIn(holding *capacity.Holding) *answer {
	a := &answer{holding: holding}
	// Not every answer is freed: that of a call which was cancelled in flight is only collected.
	runtime.AddCleanup(a, func(holding *capacity.Holding) { _ = holding.Resize(0) }, holding)
	return a
}

func (a *answer) reservedFor(request, reserved, largest int64) *answer {
	a.request, a.reserved, a.largest = request, reserved, largest
	_ = a.holding.Resize(reserved) // A reservation is never refused.
	return a
}

// expectAnswer finds room for a call that may be repeated. Without any the run is repeated, as other calls will have
// ended by then.
func expectAnswer(share capacity.Share, requestBytes int) (*answer, error) {
	var kept weak.Pointer[answer]
	a := answerIn(share.Hold(func(cause error) {
		if a := kept.Value(); a != nil {
			a.evicted.Store(&cause)
			a.result.Store(nil)
		}
	}))
	kept, a.request = weak.Make(a), roomForCall(requestBytes)
	if err := a.holding.Resize(a.request); err != nil {
		return nil, outcome.Stale(fmt.Errorf("start a call: %w", err))
	}
	return a, nil
}

// Free gives the room back. The answer may be nil.
func (a *answer) Free() {
	if a != nil {
		_ = a.holding.Resize(0)
	}
}

func (a *answer) await(ctx context.Context, work plugin.Work) (any, error) {
	defer func() { _ = a.holding.Resize(a.reply.Load()) }()
	result, err := Guard(func() (any, error) { return work.Do(plugin.WithKeeper(ctx, a.keep)) })
	if a.result.Store(&result); a.evicted.Load() != nil {
		a.result.Store(nil)
	}
	return a, err
}

func (a *answer) keep(ctx context.Context, bytes int) error {
	total := a.request + a.reply.Add(int64(bytes))
	if total > a.reserved && a.reserved < a.largest {
		// It asks for all that it may need, or several replies could each wait for the others' room.
		if err := a.holding.Enlarge(ctx, a.largest); err != nil {
			a.reply.Store(0)
			return fmt.Errorf("%w: %w", capacity.ErrNoRoom, err)
		}
		a.reserved = a.largest
	}
	if err := a.holding.Resize(max(a.reserved, total)); err != nil {
		a.reply.Store(0)
		return err
	}
	return nil
}

// resultOf unwraps what await gave.
func resultOf(given any, err error) (any, error) {
	a, answered := given.(*answer)
	if !answered {
		return given, err
	}
	if result := a.result.Load(); result != nil {
		return *result, err
	}
	return nil, fmt.Errorf("keep the answer: %w", *a.evicted.Load())
}
