package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/mark"
)

// checkReplaceable returns nil if an update that failed calls for a new object, and else the error to report.
func (a application) checkReplaceable(ctx context.Context, live *kube.Object, stored mark.Mark, refusal error) error {
	if !apierrors.IsInvalid(refusal) || kube.IsStale(refusal) {
		return refusal
	}
	if a.kept() || mark.Kept(live) {
		return fmt.Errorf("it is kept, so it is not recreated: %w", refusal)
	}
	// The server validates before it finds the name taken, so this tells an immutable field from a bad value.
	marked, _ := a.marked(nil)
	if err := a.config.Cache.Client().DryCreate(ctx, a.resource, marked.content); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
