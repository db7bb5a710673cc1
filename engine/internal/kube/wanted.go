package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

type wantedKind struct{}

// WantedKind returns the kind that a discovery request with this context looks for. The request names only
// the group and version, which is too little for a transport that stands in for a server.
func WantedKind(ctx context.Context) (schema.GroupVersionKind, bool) {
	kind, ok := ctx.Value(wantedKind{}).(schema.GroupVersionKind)
	return kind, ok
}
