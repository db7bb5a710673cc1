package cluster

import (
	"context"
	"fmt"

	"flowd.dev/flowd/engine/internal/compare"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/object"
	"flowd.dev/flowd/engine/internal/outcome"
	"flowd.dev/flowd/engine/internal/value"
)

const (
	// crdHash tells whether a CRD is as some workflow last installed it. A CRD has no mark, as it is never deleted.
	crdHash = "flowd.dev/hash"
	// crdManager is shared, so that workflows which bring the same CRD do not each write it.
	crdManager = kube.ManagerPrefix + "crds"
)

// InstallCRD applies a CRD that came with the workflow, and waits until its kind is served.
func (s *Session) InstallCRD(ctx context.Context, crd map[string]any) error {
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
		if live, err = s.config.Cache.Patch(ctx, d.patch(crdManager, "", "")); err != nil {
			return failed("install", kube.CRDs, key, err)
		}
		s.note("installed", key)
	}
	if ok, why := object.Ready(live.Content()); !ok {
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
