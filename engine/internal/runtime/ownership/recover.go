package ownership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
)

// RecoverKinds finds again which kinds the workflow owns objects of, if the subject shows that the state was lost.
// The engine's finalizer shows that when it is not recorded, and any of the workflow's when it predates the state.
func (s *Session) RecoverKinds(ctx context.Context, predatesState bool) error {
	if !s.Finalizes(s.run.Subject) {
		return nil
	}
	held := s.run.Subject.Finalizers()
	if !predatesState && (!slices.Contains(held, s.finalizer) || slices.Contains(s.config.State.Record().Finalizers, s.finalizer)) {
		return nil
	}
	s.recovering.Lock()
	defer s.recovering.Unlock()
	if !s.recovered {
		err := s.config.Cache.Client().EachKind(ctx, func(resource kube.Resource, err error) error {
			if err == nil {
				err = s.recoverKind(ctx, resource)
			}
			// A broken group or webhook that the workflow never used must not hold its subjects for ever.
			if _, unlisted := errors.AsType[*unlistedError](err); unlisted || resource.Kind == "" && resource.Group != "" {
				s.Log(slog.LevelWarn, "could not look for owned objects", "in", resource.String(), "error", err.Error())
				return nil
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("look for owned objects, as the workflow's state was lost: %w", err)
		}
		s.recovered = true
	}
	return s.recordFinalizer(ctx, held)
}

// An unlistedError is a failure to list a custom kind.
type unlistedError struct{ error }

func (s *Session) recoverKind(ctx context.Context, resource kube.Resource) error {
	for _, namespace := range append([]string{""}, s.config.Home...) {
		list, err := s.config.Cache.Client().List(ctx, resource, namespace, metav1.ListOptions{LabelSelector: s.config.ID.Selector()})
		switch {
		case apierrors.IsForbidden(err), kube.IsNotServed(err):
			// The workflow could not have applied it either.
			continue
		case err != nil && !compare.IsBuiltIn(resource.GroupVersion().String()):
			return &unlistedError{err}
		case err != nil:
			return err
		}
		for _, listed := range list.Objects {
			if o, ok := ownedBy(s.config.ID, listed); ok {
				kind := s.kindOf(resource.GroupVersion().String(), o.Key)
				if err := s.inventory.record(ctx, kind, true); err != nil {
					return err
				}
				s.inventory.follow(kind, false)
			}
		}
	}
	return nil
}
