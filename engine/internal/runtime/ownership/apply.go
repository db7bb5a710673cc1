package ownership

import (
	"context"
	"errors"
	"fmt"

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

// errNoNamespace leaves it open which object was meant, so a run that meets it may not prune.
var errNoNamespace = errors.New("needs metadata.namespace, as self has none")

// An appliedSet is what one run has applied in one cluster.
type appliedSet struct {
	// named are the objects that the reconcile applied or tried to. fired holds the ID of the firing for the others.
	named map[kube.Key]bool
	fired map[kube.Key]string
	// count is how many objects steps have given so far.
	count int
	// loading means that an apply is waiting for its kind's watch. Later ones wait too, so as to keep their order.
	loading bool
	// earlier is what previous runs remember, and current what this one will. Both are keyed by UID.
	earlier, current map[string]appliedObject
}

type appliedObject struct {
	// run is the last run to apply the object, and step and position are its place in that run.
	run            uint32
	step, position int
	// created means that a run since the start made it.
	created bool
	// version is one that was seen to be free of drift, and values the hash of a Secret's values that gave it.
	version, values string
}

func (s *appliedSet) has(key kube.Key) bool { return s.named[key] || s.fired[key] != "" }

// repeats reports whether applying an object now would be the second time. A finally may, to undo what its group did.
func (s *appliedSet) repeats(key kube.Key, firing *plugin.Firing) bool {
	if firing == nil {
		return s.named[key]
	}
	return s.fired[key] == firing.ID && !firing.InFinally
}

// carryOver keeps what is remembered of an object that the subject still owns, though this run did not apply it.
func (s *appliedSet) carryOver(uid string) {
	if _, applied := s.current[uid]; !applied && s.earlier[uid].run != 0 {
		put(&s.current, uid, s.earlier[uid])
	}
}

// largeResult is the size from which an applied object is counted by itself. Up to that its input is taken to cover it.
const largeResult = 16 << 10

// An applier makes objects exist as a step describes them, marked as the subject's. It sends nothing for an object
// that is right already, and before a write it has the other parts make sure that the object cannot leak.
type applier struct {
	id        *identity
	inventory *inventory
	inputs    *inputTracker
	effects
	elsewhere *Elsewhere
	stamps    *Stamps
	causes    *Causes
	brake     *Brake
}

// apply gives a result for each object, which is nil for one that failed.
func (p *applier) apply(
	ctx context.Context, in *cluster, objects []plugin.Object, options plugin.ApplyOptions,
) ([]plugin.Object, error) {
	results := make([]plugin.Object, len(objects))
	var problems []error
	onlyRefusals := true
	for i, content := range objects {
		in.secrets.AddObject(content)
		if err := checkIdentity(content); err != nil {
			problems, onlyRefusals = append(problems, err), false
			continue
		}
		a := application{applier: p, in: in, subject: &in.subject, firing: in.firing, options: options}
		if value.String(content, "metadata", "annotations", object.CreateOnlyAnnotation) == "true" {
			a.options.Keep, a.options.Update = true, plugin.UpdateNever
		}
		live, err := a.run(ctx, content)
		if err == nil && live.ContentBytes() > largeResult {
			if err := in.decoded.afford(live); err != nil {
				// The objects after this one have not been named, so this is no mere refusal.
				return results, err
			}
		}
		if err != nil {
			kind, _ := outcome.Of(err)
			problems = append(problems, err)
			onlyRefusals = onlyRefusals && kind != outcome.Waiting && !errors.Is(err, errNoNamespace)
		} else if live != nil {
			in.see(live)
			results[i] = live.Content()
		}
	}
	err := outcome.Combine(problems)
	if err != nil && onlyRefusals {
		err = &outcome.Refusal{Err: err}
	}
	return results, err
}

// An application is one object on its way to a cluster.
type application struct {
	*applier
	*desired
	in      *cluster
	subject *subject
	firing  *plugin.Firing
	options plugin.ApplyOptions
	// position counts the objects that the run applied before this one.
	position int
	created  bool
	// replicas is as in manifest.Live. It is set once the object may need an update.
	replicas object.Path
}

func (a *application) overwrite() overwrite {
	return overwrite{a.desired, a.in, a.id.manager, a.send, a.replicas}
}

func (a *application) run(ctx context.Context, content plugin.Object) (*kube.Object, error) {
	key, applied := kube.KeyOf(content), &a.in.applied
	key.Namespace = a.subject.orNamespace(key.Namespace)
	kind := a.inventory.kindOf(value.String(content, "apiVersion"), key)
	feed, resource, err := a.watch(kind, key)
	if applied.loading = applied.loading || outcome.IsPending(err); applied.loading {
		return nil, outcome.ErrSyncing
	}
	a.position = applied.count
	applied.count++
	if err != nil {
		// Whether the kind has namespaces is not known, so the object is spared from pruning under either name.
		if a.firing == nil {
			put(&applied.named, key, true)
			put(&applied.named, kube.Key{Group: key.Group, Kind: key.Kind, Name: key.Name}, true)
		}
		if kube.IsNotServed(err) && a.in.hasSeenCRDOf(kube.KindOf(content)) {
			return nil, outcome.Waitf("KindNotServed", "%s waits for the server to take up the CRD of its kind", key)
		}
		return nil, fmt.Errorf("apply %s: %w", key, err)
	}
	a.in.noteUse(a.options.Step, resource)
	switch key = resource.Key(key.Namespace, key.Name); {
	case resource.Namespaced && key.Namespace == "":
		return nil, outcome.Terminalf("%s %w", key, errNoNamespace)
	case applied.repeats(key, a.firing):
		return nil, outcome.Terminalf("%s is applied twice in one run", key)
	case a.subject.is(key):
		return nil, outcome.Terminalf("%s is self, which cannot own itself; patch it instead", key)
	case a.firing == nil:
		put(&applied.named, key, true)
	default:
		put(&applied.fired, key, a.firing.ID)
	}
	if a.desired, err = newDesired(content, resource, key, a.options.Initial...); err != nil {
		return nil, err
	}
	if err := a.recordKind(ctx, kind); err != nil {
		return nil, err
	}
	live, err := a.converge(ctx, feed)
	if err == nil && live != nil {
		err = a.remember(ctx, live)
	}
	return live, failed("apply", resource, key, a.in.mendRemovedVersion(ctx, resource, key, err))
}

// watch gives the feed of a kind's owned objects. In another cluster only the one object is watched, with no feed.
func (a *application) watch(kind statesecret.Kind, key kube.Key) (*cache.Feed, kube.Resource, error) {
	reader := a.in.reader
	if !a.in.isRemote() {
		feed := a.inventory.follow(kind, true)
		resource, err := feed.Resource(reader)
		return feed, resource, err
	}
	resource, err := reader.Resource(kind.GroupVersionKind())
	if err == nil && (key.Namespace != "" || !resource.Namespaced) {
		_, err = reader.Get(resource, resource.Key(key.Namespace, key.Name))
	}
	return nil, resource, err
}

// recordKind makes sure that a restart, or a restore, will look for objects of this kind.
func (a *application) recordKind(ctx context.Context, kind statesecret.Kind) error {
	if a.in.isRemote() {
		return nil
	}
	if stored := a.elsewhere.progress; a.firing != nil && stored != nil && a.subject.object != nil {
		statesecret.Add(&stored.Kinds, progress.Kind(kind))
	}
	return a.inventory.record(ctx, kind, false)
}

// remember notes an object as the run leaves it.
func (a *application) remember(ctx context.Context, live *kube.Object) error {
	query := brake.Change{APIVersion: live.APIVersion, Kind: a.key.Kind, Namespace: a.key.Namespace, Name: a.key.Name}
	a.inputs.noteRead(a.in.name, query, labels.Everything(), live)
	// An object that waits for the brake to let it be recreated is not as this run would have it.
	if a.firing == nil && !a.brake.asked[live.UID] {
		applied := appliedObject{run: a.inputs.history.run, step: a.options.Step, position: a.position}
		applied.created = a.created || a.in.applied.earlier[live.UID].created
		// With update: never, nothing was compared.
		if a.options.Update != plugin.UpdateNever {
			applied.version, applied.values = live.Version, a.valuesHash()
		}
		put(&a.in.applied.current, live.UID, applied)
	}
	if a.in.isRemote() {
		return a.elsewhere.noteApplied(ctx, a.remoteObject(), live)
	}
	return nil
}

func (a *application) remoteObject() remoteObject {
	return remoteObject{a.in, a.resource, a.kept(), progress.Remote{
		Cluster: *a.in.remote, APIVersion: a.resource.GroupVersion().String(), Object: a.key,
		Order: [2]int{a.options.Step, a.position}, Fired: a.firing != nil || a.options.NoPrune,
	}}
}

// converge finds the object or creates it.
func (a *application) converge(ctx context.Context, feed *cache.Feed) (live *kube.Object, err error) {
	if feed != nil {
		live = feed.Get(a.key)
	}
	if reader := a.in.reader; live == nil && (a.options.NotYet || a.options.Update != plugin.UpdateNever) {
		live = reader.Peek(a.resource, a.key)
	} else if live == nil {
		// With update: never, someone else's object is a success, and should not cost a refused write at each start.
		if live, err = reader.Get(a.resource, a.key); err != nil {
			return nil, err
		}
	}
	if a.options.NotYet {
		// Only an object that the subject already has is repaired. None is made or taken.
		if o, ok := ownedBy(a.id.Workflow, live); !ok || !a.mayClaim(o.mark) || live.Terminating() {
			return nil, nil
		}
	}
	if live == nil && !a.in.isRemote() {
		if live, err = a.stamps.awaitData(ctx, a.resource, a.key); err != nil {
			return nil, err
		}
	}
	if live != nil {
		return a.handleExisting(ctx, live)
	}
	// Most objects that the cache lacks do not exist, so creating comes before asking.
	created, err := a.create(ctx)
	if !kube.IsNameTaken(err) {
		return created, err
	}
	if live, err = a.in.client().Get(ctx, a.resource, a.key); err != nil {
		return nil, err
	} else if live == nil {
		return nil, outcome.Stale(fmt.Errorf("%s came and went", a.key))
	}
	return a.handleExisting(ctx, live)
}

func (a *application) create(ctx context.Context) (*kube.Object, error) {
	created, err := a.send(ctx, nil, a.marked(nil).patch(a.id.manager, "", kube.CreateOnly), "created")
	if a.created = err == nil; kube.IsNamespaceUnusable(err) {
		// This wakes the run when the namespace changes. If that cannot be watched, back-off has to do.
		_, _ = a.in.reader.In(a.in.own).Get(kube.Namespaces, kube.Namespaces.Key("", a.key.Namespace))
	}
	return created, err
}

// send makes sure that the object can neither leak nor fall to the garbage collector, and then writes it.
func (a *application) send(ctx context.Context, live *kube.Object, patch kube.Patch, did string) (*kube.Object, error) {
	if live != nil && a.refers(live) && !live.OwnedBy(a.subject.owner.UID) {
		if err := a.subject.confirmStays(ctx, a.in.client()); err != nil {
			return nil, err
		}
	}
	if err := a.prepare(ctx, live); err != nil {
		return nil, err
	}
	written, err := a.in.patch(ctx, live, patch)
	if err == nil {
		a.in.done(did, a.key)
		a.in.reader.WakeIfOvertaken(patch.Resource, written)
	} else if !a.in.isRemote() && kube.MayHaveLanded(err) {
		a.inventory.doubt(a.subject.key, a.resource, a.key)
	}
	return written, err
}

// prepare writes what will lead flowd back to an object that the garbage collector will not delete.
func (a *application) prepare(ctx context.Context, live *kube.Object) (err error) {
	remote := a.in.isRemote()
	switch {
	case a.kept(), remote && live != nil && mark.Kept(live):
	case remote:
		a.elsewhere.noteIntent(ctx, a.remoteObject())
		err = a.finalizers.addWithProbe(ctx, false)
	case !a.subject.canOwn(a.key):
		err = a.finalizers.addWithProbe(ctx, !a.subject.inReach(a.key))
	}
	if err == nil {
		err = a.beforeEffect(ctx)
	}
	if err == nil && remote {
		err = a.elsewhere.Store(ctx)
	}
	return err
}
