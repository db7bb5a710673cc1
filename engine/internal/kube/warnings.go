package kube

import (
	"context"
	"slices"
	"unicode/utf8"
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

// MayBeCut reports whether a warning has the length to which a server cuts each one when a reply has too much of them.
func MayBeCut(warning string) bool {
	const cutLength = 256
	return utf8.RuneCountInString(warning) == cutLength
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
