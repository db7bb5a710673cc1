package ownership

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// Replicas implements plugin.Cluster.
func (s *Session) Replicas(ctx context.Context, target plugin.Object) (int64, error) {
	live, resource, err := s.target(target)
	if err != nil {
		return 0, err
	}
	if !resource.HasScale {
		return 0, outcome.Terminalf("%s cannot be scaled: its kind has no scale subresource", live.Key)
	}
	scale, err := s.config.Cache.Client().Scale(ctx, resource, live.Key)
	if err == nil && value.String(scale, "metadata", "uid") != live.UID {
		err = outcome.Stale(fmt.Errorf("%s has been replaced", live.Key))
	}
	if err != nil {
		return 0, failed("read the scale of", resource, live.Key, err)
	}
	// At zero the field is left out.
	found, _ := value.Field(scale, "spec", "replicas")
	replicas, _ := found.(int64)
	return replicas, nil
}

// SetReplicas implements plugin.Cluster.
func (s *Session) SetReplicas(ctx context.Context, target plugin.Object, replicas int64) error {
	live, resource, err := s.target(target)
	if err == nil {
		err = s.BeforeEffect(ctx)
	}
	if err != nil {
		return err
	}
	var written *kube.Object
	_, err = s.write(ctx, resource, live.Key, live, func() (_ *kube.Object, err error) {
		written, err = s.config.Cache.Scale(ctx, resource, live, s.manager, replicas)
		return cmp.Or(written, live), err
	})
	if err != nil {
		return failed("scale", resource, live.Key, err)
	}
	if s.writes++; written != nil {
		s.see(written)
	}
	s.Log(slog.LevelInfo, "scaled", "object", live.Key.String(), "replicas", fmt.Sprint(replicas))
	return nil
}
