package ownership

import (
	"context"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/ownership/keptsearch"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Kept protects the subject's kept objects from the garbage collector.
type Kept struct {
	home       *cluster
	inventory  *inventory
	rights     *rights
	finalizers *Finalizers
}

// Protect takes the owner reference off objects that are kept, and off those that would take a kept one with them.
func (k Kept) Protect(ctx context.Context) error {
	key, finder := k.home.subject.key, &k.home.kept
	finder.findOwners(k.inventory.objects(key))
	if err := k.findVolumes(ctx); err != nil {
		return err
	}
	for _, o := range k.inventory.find(key, func(o *kube.Object) bool { return mark.Kept(o) || finder.encloses(o) }) {
		if !o.OwnedBy(o.mark.Subject.UID) || o.Terminating() {
			continue
		}
		if !mark.Kept(o.Object) {
			if err := k.finalizers.addWithProbe(ctx, false); err != nil {
				return err
			}
		}
		o.mark.OwnerRef, o.mark.Probed = false, !mark.Kept(o.Object)
		metadata := remarked(o.Object, o.mark.Subject.UID, o.mark, false).metadata
		if err := k.home.patchOwned(ctx, o.Object, metadata, "kept"); err != nil {
			return err
		}
	}
	return nil
}

// findVolumes notes the subject's claims that would take a kept volume with them. The read is tracked.
func (k Kept) findVolumes(ctx context.Context) error {
	if k.home.subject.object == nil || k.home.preview {
		return nil
	}
	for _, claim := range k.inventory.objects(k.home.subject.key) {
		if claim.Key.GroupKind() != kube.Claims.GroupKind() {
			continue
		}
		key := kube.Volumes.Key("", value.String(claim.Content(), "spec", "volumeName"))
		if key.Name == "" {
			continue
		}
		if allowed, _, err := k.rights.may(ctx, right{verb: "watch", resource: kube.Volumes}); !allowed {
			return err
		}
		volume, err := k.home.reader.In(k.home.own).Get(kube.Volumes, key)
		if outcome.IsPending(err) {
			return err
		}
		if volume != nil && mark.Kept(volume) && keptsearch.GoesWithItsClaim(volume) {
			put(&k.home.kept.enclosed, claim.UID, key)
		}
	}
	return nil
}

// A keptFinder tells whether deleting an object would take a kept one with it.
type keptFinder struct {
	// enclosed holds, by the UID of one of the subject's objects, a kept object that is known to go with it.
	enclosed map[string]kube.Key
	// search is nil until the server has to be asked.
	search *keptsearch.Search
}

// findOwners notes which of a subject's objects own a kept one among them, directly or through others.
func (f *keptFinder) findOwners(objects objectList) {
	f.enclosed = nil
	var byUID map[string]*kube.Object
	var climb func(o *kube.Object, inside kube.Key)
	climb = func(o *kube.Object, inside kube.Key) {
		for _, ref := range o.OwnerReferences() {
			if owner := byUID[value.String(ref, "uid")]; owner != nil && !f.encloses(owner) {
				put(&f.enclosed, owner.UID, inside)
				climb(owner, inside)
			}
		}
	}
	for _, o := range objects {
		if !mark.Kept(o) || !o.Mentions(`"ownerReferences"`) {
			continue
		}
		if byUID == nil {
			for _, other := range objects {
				put(&byUID, other.UID, other)
			}
		}
		climb(o, o.Key)
	}
}

// encloses goes only by what is already known.
func (f *keptFinder) encloses(o *kube.Object) bool {
	_, found := f.enclosed[o.UID]
	return found
}

// keptWithin also asks the server, and so finds a kept object whoever's it is. Call it just before a delete.
func (c *cluster) keptWithin(ctx context.Context, o *kube.Object) (inside kube.Key, found bool, err error) {
	if inside, found = c.kept.enclosed[o.UID]; found {
		return inside, true, nil
	}
	if c.kept.search == nil {
		c.kept.search = keptsearch.New(c.own.Client(), c.client(), c.preview)
	}
	if inside, err = c.kept.search.Within(ctx, o); err != nil && !c.preview {
		return inside, false, fmt.Errorf("look for kept objects that would go with it: %w", err)
	}
	return inside, inside != kube.Key{}, nil
}
