package ownership

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/kinds/crdedit"
	"flowd.dev/flowd/engine/internal/data/kinds/readiness"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/runtime/hold"
)

const (
	// crdHash tells whether a CRD is as some workflow last installed it. A CRD has no mark, as it is never deleted.
	crdHash = "flowd.dev/hash"
	// crdManager is shared, so that workflows which bring the same CRD do not each write it.
	crdManager = kube.ManagerPrefix + "crds"
)

// InstallCRDs applies the CRDs that came with the workflow, and waits until their kinds are served. It reports whether
// an edit of one is held. Only the shard that leads asks for that, and installs it once it is approved.
func (s *Session) InstallCRDs(ctx context.Context, crds []map[string]any, leads bool) (held bool, err error) {
	var problems []error
	for _, crd := range crds {
		err := s.installCRD(ctx, crd, leads)
		if errors.Is(err, errEditHeld) {
			held, err = true, nil
		}
		problems = append(problems, err)
	}
	err = outcome.Combine(problems)
	s.judged = err == nil
	return held, err
}

var errEditHeld = errors.New("the edit is held")

func (s *Session) installCRD(ctx context.Context, crd map[string]any, leads bool) error {
	if err := checkIdentity(crd); err != nil {
		return err
	}
	key := kube.CRDs.Key("", value.String(crd, "metadata", "name"))
	d, err := newDesired(crd, kube.CRDs, key)
	if err != nil {
		return err
	}
	d.setEntry("annotations", crdHash, d.hash())
	live, err := s.run.Reader.Get(kube.CRDs, key)
	if err != nil {
		return fmt.Errorf("install %s: %w", key, err)
	}
	current := live != nil && live.Annotation(crdHash) == value.String(d.metadata, "annotations", crdHash) &&
		compare.Drift(d.content, live.Content(), live.AppliedBy(crdManager)) != compare.Drifted
	if !current {
		if err := s.checkEdit(live, d, leads); err != nil {
			return err
		}
		if live, err = s.config.Cache.Patch(ctx, d.patch(crdManager, "", "")); err != nil {
			return failed("install", kube.CRDs, key, err)
		}
		s.note("installed", key)
	}
	if ok, why := readiness.Of(live.Content()); !ok {
		return outcome.Waitf("CRDNotEstablished", "%s: %s", key, why)
	}
	// A kind is listed a moment after its CRD is established.
	for _, kind := range kube.KindsDefinedBy(live.Content()) {
		if _, err := s.run.Reader.Resource(kind); err != nil {
			return outcome.ErrSyncing
		}
	}
	return nil
}

// checkEdit holds a new version of a CRD against the stored objects. The read is tracked, so mending them ends the hold.
func (s *Session) checkEdit(live *kube.Object, next *desired, leads bool) error {
	if live == nil || s.config.Keeper.Bounds().Off || !crdedit.Risky(live.Content(), next.content) {
		return nil
	}
	var stored []*kube.Object
	err := errors.New("it serves no version")
	if kind, served := crdedit.ReadIn(live.Content()); served {
		var resource kube.Resource
		if resource, err = s.run.Reader.Resource(kind); err == nil {
			stored, err = s.run.Reader.Read(cache.Query{Resource: resource, Selector: labels.Everything()})
		}
	}
	if outcome.IsPending(err) {
		return err
	}
	var losses []error
	if err != nil {
		losses = append(losses, fmt.Errorf("its objects cannot be checked: %w", err))
	}
	for _, loss := range crdedit.Losses(live.Content(), next.content, stored) {
		losses = append(losses, fmt.Errorf("%s: %s %s", loss.Object, loss.Field, loss.Problem))
	}
	if len(losses) == 0 {
		return nil
	}
	request := hold.Request{
		ID: live.UID + "/" + next.hash(), Object: live.Key, Name: fmt.Sprintf("the edit of %s (%v)", live.Key, outcome.Combine(losses)),
		Cause: brake.Edit, Always: true, Detail: "in which " + live.Key.String() + " drops or invalidates what is stored",
	}
	if !leads || !s.Ask(request)[0] {
		return errEditHeld
	}
	return nil
}
