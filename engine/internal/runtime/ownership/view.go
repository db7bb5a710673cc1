package ownership

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// A subject is what a run is about, as the run last read or wrote it.
type subject struct {
	key kube.Key
	// owner is what marks name as the owner. It is known even when the object is gone, if progress was stored.
	owner    mark.Subject
	resource kube.Resource
	leaving  bool
	// object is the latest version and first the one that the run began with. Both are nil if the subject is gone,
	// if there is none, and in another cluster.
	object, first *kube.Object
	// content is the object without its stamps, and revision counts how often it has been replaced.
	content  plugin.Object
	revision int
	// deleted means that a step deleted the subject, so there is nothing left to write to.
	deleted bool
}

func (s *subject) is(key kube.Key) bool { return s.object != nil && key == s.key }
func (s *subject) changed() bool        { return s.object != s.first }

// orNamespace gives the subject's namespace in place of an empty one.
func (s *subject) orNamespace(namespace string) string { return cmp.Or(namespace, s.key.Namespace) }

// inReach reports whether Kubernetes allows an object to have an owner reference to the subject.
func (s *subject) inReach(key kube.Key) bool {
	return s.key.Namespace == "" || s.key.Namespace == key.Namespace
}

// canOwn reports whether flowd would give it one. A Namespace or a CRD gets none, as the garbage collector would
// delete it with everything in it, kept or not.
func (s *subject) canOwn(key kube.Key) bool {
	return s.inReach(key) && key.GroupKind() != kube.Namespaces.GroupKind() && key.GroupKind() != kube.CRDs.GroupKind()
}

// orphaning reports whether the garbage collector has yet to carry out a --cascade=orphan of the subject.
func (s *subject) orphaning() bool {
	return s.object != nil && slices.Contains(s.object.Finalizers(), metav1.FinalizerOrphanDependents)
}

// confirmStays asks the server whether the subject is being deleted, which tells drift from --cascade=orphan. The
// cache cannot: the garbage collector's change to an object may show there before the subject's deletion does.
func (s *subject) confirmStays(ctx context.Context, client *kube.Client) error {
	if s.object == nil {
		return nil
	}
	live, err := client.Get(ctx, s.resource, s.key)
	if err != nil {
		return fmt.Errorf("cannot tell whether %s still exists: %w", s.key, err)
	}
	if live == nil || live.UID != s.object.UID || live.Terminating() {
		return outcome.Stale(fmt.Errorf("%s has been deleted", s.key))
	}
	return nil
}

// A view is the objects of one cluster as one run has seen them. Reading an object again gives the same version,
// so that a write is conditional on the version that the run first acted on.
type view struct {
	subject subject
	// api is nil unless the subject is of the workflow's own kind.
	api *ownAPI
	// firing is nil unless the calling step is in a tick or once.
	firing  *plugin.Firing
	reader  *cache.Reader
	secrets *secret.Set
	seen    map[kube.Key]*kube.Object
	counts  map[kube.Key]replicaCount
}

func viewOf(run Run, api *ownAPI) view {
	s := subject{key: run.Key, resource: run.Resource, leaving: run.Leaving, object: run.Subject, first: run.Subject}
	v := view{subject: s, reader: run.Reader, secrets: run.Secrets}
	if api.has(run.Subject) {
		v.api = api
	}
	if run.Subject != nil {
		v.subject.owner = mark.SubjectOf(run.Subject)
		v.see(run.Subject)
	} else if run.Journal != nil {
		v.subject.owner = run.Journal.Progress().Subject
	}
	return v
}

// see makes this the version of an object that the rest of the run works with.
func (v *view) see(o *kube.Object) {
	v.secrets.AddObject(o.Content())
	put(&v.seen, o.Key, o)
	if s := &v.subject; s.is(o.Key) && o.APIVersion == s.object.APIVersion {
		s.object, s.content, s.revision = o, mark.Unstamped(o), s.revision+1
		if v.api != nil {
			s.content = v.api.defaulted(s.content)
		}
	}
}

// target finds the version of an object that a step means to change.
func (v *view) target(content plugin.Object) (*kube.Object, kube.Resource, error) {
	key := kube.KeyOf(content)
	if s := &v.subject; s.is(key) && content["apiVersion"] == s.content["apiVersion"] {
		return s.object, s.resource, nil
	}
	o := v.seen[key]
	if o == nil {
		return nil, kube.Resource{}, outcome.Terminalf("%s was not read in this run, so it cannot be changed", key)
	}
	resource, err := v.reader.Resource(o.Kind())
	return o, resource, err
}
