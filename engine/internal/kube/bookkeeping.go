package kube

import "context"

type bookkeepingKey struct{}

// Bookkeeping marks the writes by which flowd guards against a loss, and that no step has asked for.
// A golden test that lists a workflow's writes leaves them out.
func Bookkeeping(ctx context.Context) context.Context {
	return context.WithValue(ctx, bookkeepingKey{}, true)
}

// IsBookkeeping reports whether a request's context came from Bookkeeping.
func IsBookkeeping(ctx context.Context) bool { return ctx.Value(bookkeepingKey{}) != nil }
