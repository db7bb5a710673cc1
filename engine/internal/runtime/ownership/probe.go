package ownership

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// probeAnnotation holds the UID of the subject.
const probeAnnotation = "flowd.dev/orphan-probe"

// Probe keeps the orphan probe of a subject whose objects cannot have an owner reference: an empty Lease that the
// subject owns. Once the garbage collector has carried out a --cascade=orphan, which may be while flowd is down, the
// subject shows no sign of it. The probe does, by having lost its owner reference.
type Probe struct {
	home   *cluster
	rights *rights
	// placedFor is the UID of the subject, once its probe is in place.
	placedFor *string
}

func (p *Probe) key() kube.Key {
	subject := p.home.subject.key
	name := "flowd-probe." + p.home.id.LabelValue() + "." + value.Hash(subject.Group + "/" + subject.String())[:20]
	return kube.Leases.Key(cmp.Or(subject.Namespace, p.home.id.state.Key().Namespace), name)
}

// place leaves alone a probe that the subject already has, since that may just have been orphaned.
func (p *Probe) place(ctx context.Context) error {
	owner := p.home.subject.owner
	if p.home.subject.object == nil || p.home.subject.leaving || *p.placedFor == owner.UID || p.home.preview {
		return nil
	}
	client, key := p.home.own.Client(), p.key()
	if allowed, first, err := p.rights.may(ctx, right{"create", kube.Leases, key.Namespace}); !allowed {
		if first {
			p.home.log(slog.LevelWarn, "flowd may not create Leases here, so a --cascade=orphan while it is down "+
				"may spare only objects with an owner reference", "namespace", key.Namespace)
		}
		return err
	}
	ctx = kube.Bookkeeping(ctx)
	probe := &desired{key: key, resource: kube.Leases}
	probe.content = map[string]any{"apiVersion": kube.Leases.GroupVersion().String(), "kind": key.Kind}
	probe.metadata = map[string]any{
		"name": key.Name, "namespace": key.Namespace, "annotations": map[string]any{probeAnnotation: owner.UID},
		"ownerReferences": []any{referenceTo(owner)},
	}
	_, err := client.Patch(ctx, probe.patch(p.home.id.manager, "", kube.CreateOnly))
	if apierrors.IsConflict(err) {
		var live *kube.Object
		live, err = client.Get(ctx, kube.Leases, key)
		if err == nil && (live == nil || live.Annotation(probeAnnotation) != owner.UID) {
			_, err = client.Patch(ctx, probe.patch(p.home.id.manager, "", ""))
		}
	}
	if isRefusedForGood(err) {
		const message = "could not place the probe for --cascade=orphan"
		p.home.log(slog.LevelWarn, message, "object", key.String(), "error", err.Error())
	} else if err != nil {
		return failed("apply", kube.Leases, key, err)
	}
	*p.placedFor = owner.UID
	return nil
}

// read returns nil if there is no probe, or flowd may not read it.
func (p *Probe) read(ctx context.Context) (*kube.Object, error) {
	if p.home.preview {
		return nil, nil
	}
	client, key := p.home.own.Client(), p.key()
	if !p.rights.granted(right{"create", kube.Leases, key.Namespace}) {
		if allowed, err := client.May(ctx, "get", kube.Leases, key.Namespace); !allowed {
			return nil, err
		}
	}
	probe, err := client.Get(ctx, kube.Leases, key)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	return probe, nil
}

// Remove deletes the probe of a subject that has left. Call it after its objects have gone, and before its finalizers.
func (p *Probe) Remove(ctx context.Context) error {
	if !p.home.id.Finalizes(p.home.subject.object) {
		return nil
	}
	probe, err := p.read(ctx)
	if probe == nil {
		return err
	}
	_, err = p.home.own.Client().Delete(kube.Bookkeeping(ctx), kube.Leases, probe)
	if err != nil && !isRefusedForGood(err) {
		return failed("delete", kube.Leases, probe.Key, err)
	}
	*p.placedFor = ""
	return nil
}
