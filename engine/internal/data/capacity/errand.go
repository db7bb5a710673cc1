package capacity

import (
	"context"
	"sync"
)

// An errand is work for a tenant outside any visit, such as reading its Workflow or releasing its objects.
type errand struct {
	share Share

	mu      sync.Mutex
	noted   int64
	holding *Holding
}

type errandKey struct{}

// ForErrands returns a context in which Borrow and Note draw on the share. forget gives back all that has been noted,
// and may be called many times.
func (s Share) ForErrands(ctx context.Context) (_ context.Context, forget func()) {
	e := &errand{share: s}
	return context.WithValue(ctx, errandKey{}, e), func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		_ = e.holding.Resize(0)
		e.noted, e.holding = 0, nil
	}
}

// Borrow waits until there is this much memory for the visit or the errand of a context, and has it while do runs.
func Borrow(ctx context.Context, bytes int64, do func() error) error {
	if claim := Of(ctx); claim != nil {
		bytes = min(bytes, claim.pool.workspace.largest()/2)
		if err := claim.Take(bytes); err != nil {
			return err
		}
		defer claim.Give(bytes)
	} else if e, found := ctx.Value(errandKey{}).(*errand); found {
		claim := e.share.Begin(ctx, bytes)
		defer claim.End()
		if claim.Pause(); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return do()
}

// Note counts memory that the visit or the errand of a context keeps until it ends.
func Note(ctx context.Context, bytes int64) error {
	e, found := ctx.Value(errandKey{}).(*errand)
	if claim := Of(ctx); claim != nil || !found {
		return claim.Take(bytes)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	// A tenant that has no room must still be able to delete a small Workflow.
	if e.noted += bytes; e.noted <= slack {
		return nil
	}
	if e.holding == nil {
		// An errand soon ends, and after an eviction it fails if it needs more.
		e.holding = e.share.Hold(func(error) {})
	}
	return e.holding.Resize(e.noted)
}
