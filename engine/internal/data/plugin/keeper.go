package plugin

import "context"

type keeperKey struct{}

// WithKeeper returns the context for a Work, whose calls of Keep go to keep.
func WithKeeper(ctx context.Context, keep func(ctx context.Context, bytes int) error) context.Context {
	return context.WithValue(ctx, keeperKey{}, keep)
}

// Keep is step.Keep.
func Keep(ctx context.Context, bytes int) error {
	if keep, found := ctx.Value(keeperKey{}).(func(context.Context, int) error); found {
		return keep(ctx, bytes)
	}
	return nil
}
