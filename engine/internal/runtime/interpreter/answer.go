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
	// owed means that the call must not be repeated, so its result is neither refused nor dropped.
	owed bool
	// request and reply are in bytes.
	request int64
	reply   atomic.Int64
	result  atomic.Pointer[any]
	evicted atomic.Pointer[error]
}

// expectAnswer finds room for a call. Without any the run is repeated, as other calls will have ended by then.
func expectAnswer(claim *capacity.Claim, requestBytes int, owed bool) (*answer, error) {
	a := &answer{owed: owed, request: int64(callBytes + requestCopies*requestBytes)}
	kept := weak.Make(a)
	a.holding = claim.Share().Hold(func(cause error) {
		if a := kept.Value(); a != nil && !owed {
			a.evicted.Store(&cause)
			a.result.Store(nil)
		}
	})
	if err := a.holding.Resize(a.request); err != nil {
		return nil, outcome.Stale(fmt.Errorf("start a call: %w", err))
	}
	// An answer is dropped in many ways, and its memory is free only once it has been collected.
	runtime.AddCleanup(a, func(holding *capacity.Holding) { _ = holding.Resize(0) }, a.holding)
	return a, nil
}

func (a *answer) await(ctx context.Context, work plugin.Work) (any, error) {
	defer func() { _ = a.holding.Resize(a.reply.Load()) }()
	result, err := Guard(func() (any, error) { return work.Do(plugin.WithKeeper(ctx, a.keep)) })
	if a.result.Store(&result); a.evicted.Load() != nil {
		a.result.Store(nil)
	}
	return a, err
}

func (a *answer) keep(bytes int) error {
	if err := a.holding.Resize(a.request + a.reply.Add(int64(bytes))); err != nil && !a.owed {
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
