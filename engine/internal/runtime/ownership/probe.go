package ownership

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/kube"
)

// An orphan probe is an empty Lease that a subject owns, made for one whose objects cannot have an owner reference.
// Kubernetes leaves no sign on a subject of --cascade=orphan once the collector has done its part, which may be while
// flowd is down. But the collector takes the owner reference off the probe.

// probeAnnotation holds the UID of the subject.
const probeAnnotation = "flowd.dev/orphan-probe"

func (s *Session) probeKey() kube.Key {
	subject := s.run.Key
	sum := sha256.Sum256([]byte(subject.Group + "/" + subject.String()))
	return kube.Leases.Key(cmp.Or(subject.Namespace, s.config.State.Key().Namespace), fmt.Sprintf("flowd-probe.%s.%x", s.config.ID.LabelValue(), sum[:10]))
}

// mayProbe asks once for each namespace.
func (s *Session) mayProbe(ctx context.Context) (bool, error) {
	if s.config.Preview {
		return false, nil
	}
	namespace := s.probeKey().Namespace
	if allowed, known := s.probing.Load(namespace); known {
		return allowed.(bool), nil
	}
	allowed, err := s.config.Own.Client().May(ctx, "create", kube.Leases, namespace)
	if err != nil {
		return false, fmt.Errorf("ask for the right to create Leases: %w", err)
	}
	if _, known := s.probing.LoadOrStore(namespace, allowed); !known && !allowed {
		s.Log(slog.LevelWarn, "flowd may not create Leases here, so a --cascade=orphan while it is down may spare only objects with an owner reference", "namespace", namespace)
	}
	return allowed, nil
}

// placeProbe comes before the first write of such an object. It leaves alone one that is there, which may just have been orphaned.
func (s *Session) placeProbe(ctx context.Context) error {
	if s.run.Subject == nil || s.run.Leaving || s.run.Memory.probed == s.run.Owner.UID {
		return nil
	}
	if allowed, err := s.mayProbe(ctx); !allowed {
		return err
	}
	ctx = kube.Bookkeeping(ctx)
	client, key, owner := s.config.Own.Client(), s.probeKey(), s.run.Owner
	probe := &desired{key: key, resource: kube.Leases, content: map[string]any{"apiVersion": kube.Leases.GroupVersion().String(), "kind": key.Kind}}
	probe.metadata = map[string]any{
		"name": key.Name, "namespace": key.Namespace, "annotations": map[string]any{probeAnnotation: owner.UID},
		"ownerReferences": []any{map[string]any{"apiVersion": owner.APIVersion, "kind": owner.Kind, "name": owner.Name, "uid": owner.UID}},
	}
	_, err := client.Patch(ctx, probe.patch(s.manager, "", kube.CreateOnly))
	if apierrors.IsConflict(err) {
		var live *kube.Object
		if live, err = client.Get(ctx, kube.Leases, key); err == nil && (live == nil || live.Annotation(probeAnnotation) != owner.UID) {
			_, err = client.Patch(ctx, probe.patch(s.manager, "", ""))
		}
	}
	if isRefusedForGood(err) {
		s.Log(slog.LevelWarn, "could not place the probe for --cascade=orphan", "object", key.String(), "error", err.Error())
	} else if err != nil {
		return failed("apply", kube.Leases, key, err)
	}
	s.run.Memory.probed = owner.UID
	return nil
}

// isRefusedForGood is true of a refusal by the rights or the policies, which trying again would not change.
func isRefusedForGood(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) && !kube.IsStale(err)
}

// readProbe returns nil if there is none, or flowd may not know.
func (s *Session) readProbe(ctx context.Context) (*kube.Object, error) {
	if s.config.Preview {
		return nil, nil
	}
	key := s.probeKey()
	if allowed, known := s.probing.Load(key.Namespace); !known || !allowed.(bool) {
		if allowed, err := s.config.Own.Client().May(ctx, "get", kube.Leases, key.Namespace); !allowed {
			return nil, err
		}
	}
	probe, err := s.config.Own.Client().Get(ctx, kube.Leases, key)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	return probe, nil
}

// RemoveProbe comes after the objects of a subject that has left, and before its finalizers.
func (s *Session) RemoveProbe(ctx context.Context) error {
	if !s.Finalizes(s.run.Subject) {
		return nil
	}
	probe, err := s.readProbe(ctx)
	if probe == nil {
		return err
	}
	if _, err := s.config.Own.Client().Delete(kube.Bookkeeping(ctx), kube.Leases, probe); err != nil && !isRefusedForGood(err) {
		return failed("delete", kube.Leases, probe.Key, err)
	}
	s.run.Memory.probed = ""
	return nil
}
