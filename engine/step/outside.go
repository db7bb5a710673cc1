package step

import (
	"context"
	"net"
	"time"

	"flowd.dev/flowd/engine/internal/data/plugin"
)

// Work is a call to something other than the cluster.
type Work[T any] struct {
	// Request is all that the call depends on, as anything that marshals to JSON. If it changes, the call starts anew.
	Request any
	// Changes is true unless the call only reads.
	Changes bool
	// Do runs on a goroutine of its own, so it must not use the Call. It must set itself a time limit.
	Do func(context.Context) (T, error)
}

// Outside does slow work without holding a worker. At first it returns an error, which the step must return;
// when the work is done the step is run again, and Outside then returns what Do did.
// The result is dropped when the run comes to rest, so the next run or retry calls again.
func Outside[T any](ctx context.Context, c *Call, work Work[T]) (T, error) {
	result, err := c.host().Outside(ctx, plugin.Work{
		Request: work.Request, Changes: work.Changes,
		Do: func(ctx context.Context) (any, error) { return work.Do(ctx) },
	})
	typed, _ := result.(T)
	return typed, err
}

// HoldOutside makes [Outside] keep returning its last result until a time on the engine's clock, whatever wakes
// the run, and wakes it then. The first time given for a result stands.
func (c *Call) HoldOutside(until time.Time) { c.host().HoldOutside(until) }

// A Dialer opens connections for a step.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer returns the one to use for every connection that the step makes. It may be used in [Work.Do].
func (c *Call) Dialer() Dialer { return c.host().Dialer() }

// Hide has the engine mask a value, such as a password, wherever it reports something about this run.
func (c *Call) Hide(v any) { c.host().Hide(v) }
