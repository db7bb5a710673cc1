package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// errNoNamespace leaves it open which object was meant, so it is no refusal that pruning may pass over.
var errNoNamespace = errors.New("needs metadata.namespace, as self has none")

// Apply implements plugin.Cluster.
func (s *Session) Apply(ctx context.Context, objects []plugin.Object, options plugin.ApplyOptions) ([]plugin.Object, error) {
	results := make([]plugin.Object, len(objects))
	var problems []error
	onlyRefusals := true
	for i, content := range objects {
		s.run.Secrets.AddObject(content)
		if err := checkIdentity(content); err != nil {
			problems, onlyRefusals = append(problems, err), false
			continue
		}
		live, err := s.applyOne(ctx, content, options)
		if err != nil {
			kind, _ := outcome.Of(err)
			problems, onlyRefusals = append(problems, err), onlyRefusals && kind != outcome.Waiting && !errors.Is(err, errNoNamespace)
			continue
		}
		if live != nil {
			s.see(live)
			results[i] = live.Content()
		}
	}
	switch err := outcome.Combine(problems); {
	case err == nil:
		return results, nil
	case onlyRefusals:
		return results, &outcome.Refusal{Err: err}
	default:
		return results, err
	}
}

// An application is one object on its way to the cluster.
type application struct {
	*Session
	*desired
	options plugin.ApplyOptions
	// position counts the objects that the run named before this one.
	position int
	// created is set once the object has been made.
	created *bool
}

func (s *Session) applyOne(ctx context.Context, content plugin.Object, options plugin.ApplyOptions) (*kube.Object, error) {
	key := kube.KeyOf(content)
	key.Namespace = s.orOwnNamespace(key.Namespace)
	kind := s.kindOf(value.String(content, "apiVersion"), key)
	feed, resource, err := s.watchApplied(kind, key)
	if s.loading = s.loading || outcome.IsPending(err); s.loading {
		return nil, outcome.ErrSyncing
	}
	position := s.applies
	s.applies++
	if err != nil {
		// Whether the kind has namespaces is not known, so the object is spared from pruning under either name.
		if s.firing == nil {
			s.named[key] = true
			s.named[kube.Key{Group: key.Group, Kind: key.Kind, Name: key.Name}] = true
		}
		return nil, fmt.Errorf("apply %s: %w", key, err)
	}
	key = resource.Key(key.Namespace, key.Name)
	switch {
	case resource.Namespaced && key.Namespace == "":
		return nil, outcome.Terminalf("%s %w", key, errNoNamespace)
	case s.appliedAlready(key):
		return nil, outcome.Terminalf("%s is applied twice in one run", key)
	case s.isSelf(key):
		return nil, outcome.Terminalf("%s is self, which cannot own itself; patch it instead", key)
	}
	a := application{Session: s, options: options, position: position, created: new(bool)}
	if s.firing == nil {
		s.named[key] = true
	} else {
		put(&s.fired, key, s.firing.ID)
	}
	if a.desired, err = newDesired(content, resource, key); err != nil {
		return nil, err
	}
	if err := a.record(ctx, kind); err != nil {
		return nil, err
	}
	live, err := a.converge(ctx, feed)
	if err == nil && live != nil {
		err = a.remember(ctx, live)
	}
	if err != nil {
		return nil, failed("apply", resource, key, err)
	}
	return live, nil
}

// record makes sure that a restart, or a restore, will look for objects of this kind.
func (a application) record(ctx context.Context, kind statesecret.Kind) error {
	if a.home != nil {
		return nil
	}
	if a.firing != nil && a.run.Progress != nil && a.run.Subject != nil {
		statesecret.Add(&a.run.Progress.Kinds, progress.Kind(kind))
	}
	return a.inventory.record(ctx, kind, false)
}

// remember notes an object as the run leaves it.
func (a application) remember(ctx context.Context, live *kube.Object) error {
	a.noteRead(brake.Change{APIVersion: live.APIVersion, Kind: a.key.Kind, Namespace: a.key.Namespace, Name: a.key.Name}, labels.Everything(), live)
	// One that waits to be recreated is not as this run would have it.
	if a.firing == nil && !cmp.Or(a.home, a.Session).asked[live.UID] {
		applied := appliedObject{
			run: a.run.Memory.trail.run, step: a.options.Step, position: a.position, created: *a.created || a.run.Memory.applied[live.UID].created,
		}
		// Without an update nothing was compared.
		if a.options.Update != plugin.UpdateNever {
			applied.version, applied.values = live.Version, a.valuesHash()
		}
		put(&a.remembered.applied, live.UID, applied)
	}
	if a.home != nil {
		return a.enlist(ctx, live)
	}
	return nil
}

// kindOf is where an owned object is watched.
func (s *Session) kindOf(apiVersion string, key kube.Key) statesecret.Kind {
	kind := statesecret.Kind{APIVersion: apiVersion, Kind: key.Kind}
	if slices.Contains(s.config.Home, key.Namespace) {
		kind.Namespace = key.Namespace
	}
	return kind
}

// watchApplied gives the feed of a kind's owned objects. In another cluster only the one object is watched,
// and the feed is nil.
func (s *Session) watchApplied(kind statesecret.Kind, key kube.Key) (*cache.Feed, kube.Resource, error) {
	if s.home == nil {
		feed := s.inventory.follow(kind, true)
		resource, err := feed.Resource(s.run.Reader)
		return feed, resource, err
	}
	resource, err := s.run.Reader.Resource(kind.GroupVersionKind())
	if err == nil && (key.Namespace != "" || !resource.Namespaced) {
		_, err = s.run.Reader.Get(resource, resource.Key(key.Namespace, key.Name))
	}
	return nil, resource, err
}

// appliedAlready lets a finally apply an object again, to undo what its group did.
func (s *Session) appliedAlready(key kube.Key) bool {
	if s.firing == nil {
		return s.named[key]
	}
	return s.fired[key] == s.firing.ID && !s.firing.InFinally
}

func (a application) converge(ctx context.Context, feed *cache.Feed) (live *kube.Object, err error) {
	if feed != nil {
		live = feed.Get(a.key)
	}
	if a.options.NotYet {
		return a.maintain(ctx, live)
	}
	if live == nil {
		if a.options.Update != plugin.UpdateNever {
			live = a.run.Reader.Peek(a.resource, a.key)
		} else if live, err = a.run.Reader.Get(a.resource, a.key); err != nil {
			// Finding one that is someone else's is success here, and should not cost a refused write at each start.
			return nil, err
		}
	}
	if live == nil {
		if live, err = a.awaitRestore(ctx); err != nil {
			return nil, err
		}
	}
	if live != nil {
		return a.meet(ctx, live)
	}
	// Most objects that the cache lacks do not exist, so creating comes before asking.
	created, err := a.create(ctx)
	if !apierrors.IsConflict(err) {
		return created, err
	}
	if live, err = a.config.Cache.Client().Get(ctx, a.resource, a.key); err != nil {
		return nil, err
	} else if live == nil {
		return nil, outcome.Stale(fmt.Errorf("%s came and went", a.key))
	}
	return a.meet(ctx, live)
}

// maintain repairs an object that the subject has, and neither makes nor takes one.
func (a application) maintain(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	if live == nil {
		live = a.run.Reader.Peek(a.resource, a.key)
	}
	if o, ok := ownedBy(a.config.ID, live); !ok || !a.mayClaim(o.mark) || live.Terminating() {
		return nil, nil
	}
	return a.meet(ctx, live)
}

func (a application) create(ctx context.Context) (*kube.Object, error) {
	marked, _ := a.marked(nil)
	created, err := a.send(ctx, nil, marked.patch(a.manager, "", kube.CreateOnly), "created")
	*a.created = err == nil
	if kube.IsNamespaceUnusable(err) {
		// If it cannot be watched, back-off has to do.
		_, _ = a.run.Reader.In(a.config.Own).Get(kube.Namespaces, kube.Namespaces.Key("", a.key.Namespace))
	}
	return created, err
}

// meet decides what to do about an object that exists.
func (a application) meet(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	a.run.Secrets.AddObject(live.Content())
	theirs, isMarked := mark.Of(live)
	_, appliedBefore := a.run.Memory.applied[live.UID]
	ours := isMarked && a.mayClaim(theirs) ||
		// Replacing an object with a plain manifest wipes its mark, and is drift like any other.
		!isMarked && appliedBefore && a.options.Update != plugin.UpdateNever
	if !ours || live.Terminating() {
		a.dependOn(a.resource, a.key)
	}
	switch {
	case live.Terminating() && (ours || a.options.Update == plugin.UpdateNever):
		return nil, outcome.Waitf("Terminating", "%s is being deleted, and will be made again once it is gone", a.key)
	case ours:
		return a.update(ctx, live, theirs)
	case a.options.Update == plugin.UpdateNever:
		return live, nil
	case isMarked && !theirs.Released:
		return nil, &outcome.Error{Kind: outcome.Retry, Err: fmt.Errorf("%s belongs to %s", a.key, theirs.Owner())}
	}
	return a.adopt(ctx, live)
}

// mayClaim knows a subject by name, so that one restored from a backup gets its objects back.
// A kept object that was given up goes back only to the very subject that had it, or to what may be its restored copy.
func (a application) mayClaim(m mark.Mark) bool {
	if m.Workflow != a.config.ID.String() || m.Subject.Key() != a.run.Key {
		return false
	}
	stored := cmp.Or(a.home, a.Session).run.Progress
	return !m.Released || !m.Keep || m.Unseen || m.Subject == a.run.Owner || stored != nil && stored.Former == m.Subject.UID
}

// dependOn wakes the run when an object changes. If it cannot be watched, back-off has to do.
func (s *Session) dependOn(resource kube.Resource, key kube.Key) {
	_, _ = s.run.Reader.Get(resource, key)
}

// marked returns the object as it is to be sent over live, which may be nil, and its mark.
func (a application) marked(live *kube.Object) (*desired, mark.Mark) {
	m := mark.Mark{
		Format: mark.Format, Workflow: a.config.ID.String(), Subject: a.run.Owner, Object: a.key,
		Keep: a.options.Keep, Hash: a.hash(), Order: [2]int{a.options.Step, a.position},
		Basis: a.run.Memory.trail.basis, Elsewhere: a.home != nil,
	}
	var stored mark.Mark
	if live != nil {
		stored, _ = mark.Of(live)
	}
	m.Scope = a.scopeOver(stored)
	if a.home != nil && !a.kept() && stored.Keep && !stored.Elsewhere {
		// The promise that it would stay holds until someone approves.
		m.Keep, m.Elsewhere = true, false
	}
	// The mark goes on showing that an object was orphaned, or it would be deleted after the teardown.
	m.OwnerRef = a.refers(live) || a.run.Leaving && owned{live, stored}.lostReference()
	m.Probed = !m.OwnerRef && !m.Keep && a.run.Key != kube.Key{}

	d := a.clone()
	if a.refers(live) {
		d.addOwnerReference(m.Subject, live)
	}
	d.setEntry("labels", mark.Label, a.config.ID.LabelValue())
	d.setEntry("annotations", mark.Annotation, m.String())
	return d, m
}

// refers reports whether the object is to have an owner reference, once it is sent over live, which may be nil.
func (a application) refers(live *kube.Object) bool {
	kept := a.kept() || live != nil && (live.Annotation(object.KeepAnnotation) == "true" || a.isShelter(live))
	// The collector would delete at once what a teardown makes for a subject that is deleted in the foreground.
	mayRefer := a.run.Subject != nil && (!a.run.Leaving || live != nil && live.OwnedBy(a.run.Owner.UID))
	return !kept && mayRefer && a.canRefer(a.key)
}

// send makes sure that the object cannot leak or fall to the collector, and then writes it.
func (a application) send(ctx context.Context, live *kube.Object, patch kube.Patch, did string) (*kube.Object, error) {
	if live != nil && a.refers(live) && !live.OwnedBy(a.run.Owner.UID) {
		if err := a.confirmSubjectStays(ctx); err != nil {
			return nil, err
		}
	}
	if err := a.prepare(ctx, live); err != nil {
		return nil, err
	}
	written, err := a.writePatch(ctx, live, patch)
	if err == nil {
		a.note(did, a.key)
	} else if a.home == nil && kube.MayHaveLanded(err) {
		a.inventory.doubt(a.run.Key, a.resource, a.key)
	}
	return written, err
}

func (a application) kept() bool {
	return a.options.Keep || value.String(a.metadata, "annotations", object.KeepAnnotation) == "true"
}

func (a application) prepare(ctx context.Context, live *kube.Object) (err error) {
	switch {
	case a.kept(), a.home != nil && live != nil && mark.Kept(live):
	case a.home != nil:
		err = cmp.Or(a.enlist(ctx, nil), a.home.holdIfAllowed(ctx))
	case !a.inReach(a.key):
		if err = a.holdSubject(ctx); err == nil {
			err = a.placeProbe(ctx)
		}
	case !a.canRefer(a.key):
		err = a.holdIfAllowed(ctx)
	}
	if err == nil {
		err = a.BeforeEffect(ctx)
	}
	if err == nil && a.home != nil {
		err = a.home.StoreElsewhere(ctx)
	}
	return err
}

// inReach reports whether Kubernetes allows an object an owner reference to the subject.
func (s *Session) inReach(key kube.Key) bool {
	return s.run.Key.Namespace == "" || s.run.Key.Namespace == key.Namespace
}

// canRefer reports whether it may have one. The collector would delete a Namespace or a CRD with all that is kept in it.
func (s *Session) canRefer(key kube.Key) bool {
	return s.inReach(key) && key.GroupKind() != kube.Namespaces.GroupKind() && key.GroupKind() != kube.CRDs.GroupKind()
}
