package ownership

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/kinds/crdedit"
	"flowd.dev/flowd/engine/internal/data/kinds/readiness"
	"flowd.dev/flowd/engine/internal/data/object"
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

// CRDs installs the CustomResourceDefinitions that come with a workflow.
type CRDs struct {
	home  *cluster
	brake *Brake
	api   *ownAPI
}

// Install applies them, and waits until their kinds are served. It reports whether the brake holds an edit of one.
// Only the shard that leads asks the brake, and installs the edit once it is approved.
func (c CRDs) Install(ctx context.Context, crds []map[string]any, leads bool) (held bool, err error) {
	var problems []error
	for _, crd := range crds {
		err := c.install(ctx, crd, leads)
		if errors.Is(err, errEditHeld) {
			held, err = true, nil
		}
		problems = append(problems, err)
	}
	err = outcome.Combine(problems)
	c.brake.complete = err == nil
	c.api.behind.Store(held || err != nil)
	return held, err
}

var errEditHeld = errors.New("the edit is held")

func (c CRDs) install(ctx context.Context, crd map[string]any, leads bool) error {
	if err := checkIdentity(crd); err != nil {
		return err
	}
	key := kube.CRDs.Key("", value.String(crd, "metadata", "name"))
	d, err := newDesired(crd, kube.CRDs, key)
	if err != nil {
		return err
	}
	live, err := c.home.reader.Get(kube.CRDs, key)
	if err != nil {
		return fmt.Errorf("install %s: %w", key, err)
	}
	over := overwrite{desired: d, in: c.home, manager: crdManager, send: c.send}
	d = over.fitted(live)
	d.setEntry("annotations", crdHash, d.hash())
	current := live != nil && live.Annotation(crdHash) == value.String(d.metadata, "annotations", crdHash) &&
		compare.Drift(d.content, live.Content(), live.AppliedBy(crdManager)) != compare.Drifted
	if !current {
		if err := c.checkOwner(live, d); err != nil {
			return err
		}
		if err := c.checkPlural(ctx, live, d); err != nil {
			return err
		}
		if err := c.checkEdit(live, d, leads); err != nil {
			return err
		}
		apply := func(over *kube.Object) (*kube.Object, error) {
			// Another workflow may have made or claimed it since it was read.
			version := kube.CreateOnly
			if over != nil {
				version = over.Version
			}
			return c.send(ctx, nil, d.patch(crdManager, "", version), "installed")
		}
		if live == nil {
			live, err = apply(nil)
		} else {
			live, err = over.run(ctx, live, d, apply)
		}
		if err != nil {
			return failed("install", kube.CRDs, key, err)
		}
	}
	if ok, why := readiness.Of(live.Content()); !ok {
		if names := object.Condition(live.Content(), "NamesAccepted"); names["status"] == "False" {
			why = "the name " + value.String(names, "message")
		}
		return outcome.Waitf("CRDNotEstablished", "%s: %s", key, why)
	}
	// A kind is listed a moment after its CRD is established.
	for _, kind := range kinds.ReadCRD(live.Content()).Served() {
		if _, err := c.home.reader.Resource(kind); err != nil {
			return outcome.ErrSyncing
		}
	}
	return nil
}

func (c CRDs) send(ctx context.Context, _ *kube.Object, patch kube.Patch, did string) (*kube.Object, error) {
	written, err := c.home.cache.Patch(ctx, patch)
	if err == nil {
		c.home.done(did, patch.Key)
	}
	return written, err
}

// checkOwner keeps a workflow from changing the CRD of another's api, and an api from changing a CRD that it did not make.
func (c CRDs) checkOwner(live *kube.Object, next *desired) error {
	if live == nil {
		return nil
	}
	self, owner := c.home.id.Namespace+"/"+c.home.id.Name, live.Annotation(kinds.APIOf)
	whose := "is the api of workflow " + owner
	switch {
	case owner == self, owner == "" && value.String(next.metadata, "annotations", kinds.APIOf) != self:
		return nil
	case owner == "":
		whose = "exists and is not this workflow's"
	}
	return &outcome.Error{Kind: outcome.Terminal, Reason: "CRDNotOwned", Err: fmt.Errorf(
		"%s %s; to hand it over: kubectl annotate --overwrite crd %s %s=%s", live.Key, whose, live.Key.Name, kinds.APIOf, self)}
}

// checkPlural refuses a second CRD for a kind. A server would store it unserved, and give it the kind, without any of
// its objects, if the first were ever deleted.
func (c CRDs) checkPlural(ctx context.Context, live *kube.Object, next *desired) error {
	if live != nil {
		return nil
	}
	crd := kinds.ReadCRD(next.content)
	for _, kind := range crd.Served() {
		if served, err := c.home.client().ResolveAnew(ctx, kind); err == nil && served.Plural != crd.Plural {
			return &outcome.Error{Kind: outcome.Retry, Reason: "KindExists", Err: fmt.Errorf(
				"%s is served as %s.%s already, and a kind's plural cannot change to %s", crd.Kind, served.Plural, crd.Group, crd.Plural)}
		}
	}
	return nil
}

// checkEdit asks the brake if a CRD's edit would harm stored objects. The read is tracked, so mending them ends a hold.
func (c CRDs) checkEdit(live *kube.Object, next *desired, leads bool) error {
	if live == nil || c.brake.keeper.Bounds().Off || !crdedit.Risky(live.Content(), next.content) {
		return nil
	}
	var stored []*kube.Object
	err := errors.New("it serves no version")
	if kind, served := crdedit.ReadIn(live.Content()); served {
		var resource kube.Resource
		if resource, err = c.home.reader.Resource(kind); err == nil {
			stored, err = c.home.reader.Read(cache.Query{Resource: resource, Selector: labels.Everything()})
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
		ID: live.UID + "/" + stableHash(next.content), Object: live.Key, Cause: brake.Edit, Always: true,
		Name:   fmt.Sprintf("the edit of %s (%v)", live.Key, outcome.Combine(losses)),
		Detail: "in which " + live.Key.String() + " drops or invalidates what is stored",
	}
	if !leads || !c.brake.Ask(request)[0] {
		return errEditHeld
	}
	return nil
}
