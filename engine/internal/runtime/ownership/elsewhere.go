package ownership

import (
	"context"
	"fmt"
	"maps"
	"math/bits"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// firstSweep is how long the list gets before it is searched for objects that have gone by themselves.
const firstSweep = 64

// Elsewhere keeps the list of the subject's objects in other clusters. No watch leads to those after a restart, so
// the list is part of the subject's progress, and an object is on it before it is created.
type Elsewhere struct {
	// progress is nil if the subject has none.
	progress *progress.Progress
	status   *Status
	unsaved  bool
}

// A remoteObject is an object that a step applies in another cluster.
type remoteObject struct {
	in       *cluster
	resource kube.Resource
	kept     bool
	entry    progress.Remote
}

// isPromised is true of an object in another cluster that is kept only because the release of flowd that applied it
// promised never to delete such objects.
func isPromised(o owned) bool {
	return o.mark.Keep && !o.mark.Elsewhere && !object.KeptBy(o.Annotation)
}

// Store stores the list, if it has changed.
func (e *Elsewhere) Store(ctx context.Context) error {
	if !e.unsaved {
		return nil
	}
	err := e.status.Save(kube.Bookkeeping(ctx))
	e.unsaved = err != nil
	return err
}

func (e *Elsewhere) listed() map[string]progress.Remote {
	if e.progress == nil {
		return nil
	}
	return e.progress.Elsewhere
}

func (e *Elsewhere) add(entry progress.Remote) {
	if known, ok := e.listed()[entry.Name()]; ok {
		// A new order alone is no reason to write.
		if entry.Order = known.Order; known == entry {
			return
		}
	}
	put(&e.progress.Elsewhere, entry.Name(), entry)
	e.unsaved = true
}

func (e *Elsewhere) forget(name string) {
	if _, ok := e.listed()[name]; ok {
		delete(e.progress.Elsewhere, name)
		e.unsaved = true
	}
}

func (e *Elsewhere) forgetAll() {
	for name := range e.listed() {
		e.forget(name)
	}
}

// census counts the listed objects by kind.
func (e *Elsewhere) census() (kinds map[schema.GroupKind]int) {
	for _, listed := range e.listed() {
		put(&kinds, listed.Object.GroupKind(), kinds[listed.Object.GroupKind()]+1)
	}
	return kinds
}

// noteIntent lists an object that is not kept, and is about to be written.
func (e *Elsewhere) noteIntent(ctx context.Context, r remoteObject) {
	if _, known := e.listed()[r.entry.Name()]; known || e.progress == nil {
		return
	}
	e.add(r.entry)
	if count := len(e.listed()); count >= firstSweep && bits.OnesCount(uint(count)) == 1 {
		e.forgetVanished(ctx, r)
	}
}

// noteApplied brings the list in line with an object as an apply has left it.
func (e *Elsewhere) noteApplied(ctx context.Context, r remoteObject, live *kube.Object) error {
	_, known := e.listed()[r.entry.Name()]
	o, ours := r.in.ofSubject(live)
	if e.progress == nil || r.kept || !ours {
		e.forget(r.entry.Name())
		return nil
	}
	r.entry.Fired, r.entry.Promised = o.mark.Scope != "", isPromised(o)
	if e.add(r.entry); known || !r.entry.Promised {
		return nil
	}
	// The release that made the promise kept no list, and may have applied others that no step names any more.
	err := r.eachSibling(ctx, func(other *kube.Object) {
		if o, ours := r.in.ofSubject(other); ours && isPromised(o) {
			e.add(progress.Remote{
				Cluster: r.entry.Cluster, APIVersion: o.APIVersion, Object: o.Key,
				Order: o.mark.Order, Fired: o.mark.Scope != "", Promised: true,
			})
		}
	})
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func (c *cluster) ofSubject(live *kube.Object) (owned, bool) {
	o, ours := ownedBy(c.id.Workflow, live)
	return o, ours && o.mark.Subject.Key() == c.subject.key
}

// eachSibling visits the workflow's objects of the same kind and namespace.
func (r remoteObject) eachSibling(ctx context.Context, visit func(*kube.Object)) error {
	return r.in.client().Each(ctx, r.resource, r.entry.Object.Namespace, r.in.id.Selector(), visit)
}

// forgetVanished keeps the list from growing with each tick that makes something short-lived, such as a Job.
func (e *Elsewhere) forgetVanished(ctx context.Context, r remoteObject) {
	present := map[string]bool{r.entry.Object.Name: true}
	if err := r.eachSibling(ctx, func(o *kube.Object) { present[o.Key.Name] = true }); err != nil {
		return // The next sweep may have better luck.
	}
	for name, listed := range e.listed() {
		key := listed.Object
		sibling := listed.Cluster == r.entry.Cluster && key == r.resource.Key(r.entry.Object.Namespace, key.Name)
		if listed.Fired && sibling && !present[key.Name] {
			e.forget(name)
		}
	}
}

// find reads the listed objects that pick chooses, and forgets those that are gone, kept or no longer the subject's.
// The cluster that pick is given is nil if it cannot be reached.
func (e *Elsewhere) find(clusters *clusters, pick func(progress.Remote, *cluster) bool) (found []removal, pending error) {
	type connection struct {
		in  *cluster
		err error
	}
	connections := map[plugin.Remote]connection{}
	for _, name := range slices.Sorted(maps.Keys(e.listed())) {
		listed := e.listed()[name]
		c, tried := connections[listed.Cluster]
		if !tried {
			c.in, c.err = clusters.get(listed.Cluster)
			connections[listed.Cluster] = c
		}
		if !pick(listed, c.in) {
			continue
		}
		var live *kube.Object
		if c.err == nil {
			live, c.err = readListed(c.in.reader, listed)
		}
		switch o, ours := clusters.home.ofSubject(live); {
		case outcome.IsPending(c.err):
			pending = c.err
		case c.err != nil:
			unread := owned{Object: &kube.Object{Key: listed.Object}, mark: mark.Mark{Order: listed.Order}}
			found = append(found, removal{owned: unread, entry: name, err: unreachable(listed, c.err)})
		case !ours || mark.Kept(live) && !isPromised(o):
			e.forget(name)
		default:
			found = append(found, removal{owned: o, in: c.in, entry: name})
		}
	}
	return found, pending
}

func readListed(reader *cache.Reader, listed progress.Remote) (*kube.Object, error) {
	resource, err := reader.ResourceInAnyVersion(schema.FromAPIVersionAndKind(listed.APIVersion, listed.Object.Kind))
	if err != nil {
		return nil, err
	}
	return reader.Get(resource, listed.Object)
}

func isKubeconfigMissing(err error) bool {
	_, reason := outcome.Of(err)
	return reason == kubeconfigMissing
}

func unreachable(listed progress.Remote, cause error) error {
	if isKubeconfigMissing(cause) {
		return cause
	}
	const message = "cannot delete %s from %s; if that cluster is gone for good, delete the Secret: %w"
	return fmt.Errorf(message, listed.Object, listed.Cluster, cause)
}
