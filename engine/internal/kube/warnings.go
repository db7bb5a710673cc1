package kube

import (
	"context"
	"slices"
)

// mostWarnings is how many of one reply's warnings are kept.
const mostWarnings = 10

type warningsKey struct{}

// CollectWarnings returns a context whose requests, made one at a time, add the server's warnings to a list. Those of
// any other request are dropped. A warning may quote what was sent, so it needs masking before it is shown.
func CollectWarnings(ctx context.Context) (context.Context, *[]string) {
	warnings := new([]string)
	return context.WithValue(ctx, warningsKey{}, warnings), warnings
}

type warningCollector struct{}

func (warningCollector) HandleWarningHeaderWithContext(ctx context.Context, code int, _, text string) {
	// Other codes are a proxy's.
	const fromKubernetes = 299
	warnings, _ := ctx.Value(warningsKey{}).(*[]string)
	if warnings != nil && code == fromKubernetes && text != "" && len(*warnings) < mostWarnings && !slices.Contains(*warnings, text) {
		*warnings = append(*warnings, text)
	}
}
