package step

import (
	"context"
	"time"

	"flowd.dev/flowd/engine/internal/data/plugin"
)

// Spend counts work that the step is about to do towards the run's limit, and waits if it is another tenant's turn.
// Give about the time that it takes, worked out from the input and not measured, so that the outcome is the same on any
// machine. The engine already counts a few passes over the input. The step must return an error from here, wrapped or not.
func (c *Call) Spend(work time.Duration) error { return c.host().Spend(work) }

// Reserve waits for memory that the step is about to use, which it then has until it ends. The engine already reserves
// a few times the size of the input. The step must return an error from here, wrapped or not.
func (c *Call) Reserve(bytes int) error { return c.host().Reserve(bytes) }

// Keep is for [Work.Do], with its context. It counts memory that the result will hold, or gives some back, and fails if the tenant has no
// room for that. For a call that a tick or `once` must not repeat it waits instead, until ctx ends: see [Work.MostKept].
func Keep(ctx context.Context, bytes int) error { return plugin.Keep(ctx, bytes) }
