package ownership

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A Departure is what is known of how a subject left.
type Departure struct {
	// Present means that the run's subject is the one that has left, so that all objects under its name are its own.
	Present bool
	// UID is that of a subject which flowd knew, and which is gone.
	UID string
	// Orphaning means that it was seen being deleted with --cascade=orphan.
	Orphaning bool
	// Doubted means that it only seems to have left, and Unwatched that its deletion began while flowd was down.
	Doubted, Unwatched bool
	// HomeOnly leaves other clusters alone, since the list of objects there may be for a subject yet to be restored.
	HomeOnly bool
	// OnlyFired deletes only the objects of ticks and onces.
	OnlyFired bool
	// Vanished is the subject's namespace, if that has been deleted with all that was in it. The workflow may have lost the
	// right to see so.
	Vanished string
	// Hurry does not wait for one step's objects to go before it deletes those of the step before.
	Hurry bool
	// Overdue means that the subject was let go for the sake of its namespace, and its clean-up should have ended by now.
	Overdue bool
}

// A Cleaner deletes or releases the objects of a subject that has left.
type Cleaner struct {
	remover
	probe *Probe
}

// Clear disposes of all that the subject owns. It returns no error only on proof that nothing remains but what the
// brake holds, and reports whether it holds anything.
func (c Cleaner) Clear(ctx context.Context, d Departure) (held bool, err error) {
	err = c.things.saveAfter(ctx, func() (err error) {
		held, err = c.clear(ctx, d)
		return err
	})
	return held, err
}

func (c Cleaner) clear(ctx context.Context, d Departure) (held bool, err error) {
	home := c.clusters.home
	unknown := c.inventory.Loaded(home.reader)
	if outcome.IsPending(unknown) {
		return false, unknown
	}
	unknown = cmp.Or(unknown, c.inventory.confirm(ctx, home.subject.key))
	if d.Vanished != "" && apierrors.IsForbidden(unknown) {
		unknown = nil
	}
	objects := c.inventory.find(home.subject.key, func(o *kube.Object) bool {
		return (!d.OnlyFired || wasFired(o)) && (d.Vanished == "" || o.Key.Namespace != d.Vanished)
	})
	if d, err = c.weigh(ctx, d, objects); err != nil {
		return false, err
	}
	var all []removal
	if !d.HomeOnly {
		// Fields may refer to the objects, so they go first.
		stuck := c.shares.clear(ctx, d)
		if outcome.IsPending(stuck) {
			return false, stuck
		}
		unknown = cmp.Or(unknown, stuck)
		if all, err = c.leftElsewhere(ctx, d); err != nil {
			return false, err
		}
	}
	removals, err := c.sortOut(ctx, d, appendRemovals(all, home, objects))
	if err != nil {
		return false, err
	}
	if !d.HomeOnly {
		removals = append(removals, c.things.left(ctx, d)...)
	}
	allowed := c.brake.allowed(removals)
	c.brake.complete = !d.OnlyFired
	if err := c.remove(ctx, allowed, "deleted", d.Hurry); err != nil {
		return false, err
	}
	for _, r := range allowed {
		c.elsewhere.forget(r.entry)
	}
	return len(allowed) < len(removals), unknown
}

// Weigh settles whether a subject's objects are meant to stay, while what shows that still exists.
func (c Cleaner) Weigh(ctx context.Context, d Departure) (Departure, error) {
	return c.weigh(ctx, d, c.inventory.find(c.clusters.home.subject.key, anyObject))
}

func (c Cleaner) weigh(ctx context.Context, d Departure, objects []owned) (Departure, error) {
	orphaning, known, err := c.isOrphaning(ctx, d, objects)
	d.Orphaning, d.Unwatched = orphaning, d.Unwatched && !known
	return d, err
}

// Release gives up all that the subject owns, and deletes nothing.
func (c Cleaner) Release(ctx context.Context) error {
	key := c.clusters.home.subject.key
	if err := c.inventory.confirm(ctx, key); err != nil {
		return err
	}
	if err := c.shares.forgetAll(ctx); err != nil {
		return err
	}
	if len(c.things.Things()) > 0 {
		c.elsewhere.progress.ReleaseThings()
		if err := c.things.Save(ctx); err != nil {
			return err
		}
	}
	c.elsewhere.forgetAll()
	return c.release(ctx, c.inventory.find(key, anyObject))
}

// ReleaseKept comes before the progress of a namesake is dropped. It gives up the kept objects of that namesake if the
// subject, having no stamp, cannot be its restored copy.
func (c Cleaner) ReleaseKept(ctx context.Context, namesake mark.Subject) error {
	maps.DeleteFunc(c.things.Things(), func(_ string, thing *progress.Thing) bool { return thing.Keep })
	home := c.clusters.home
	if err := c.inventory.Loaded(home.reader); outcome.IsPending(err) {
		return err
	}
	kept := c.inventory.find(home.subject.key, func(o *kube.Object) bool { return mark.Kept(o) && o.Firsthand() })
	if kept = slices.DeleteFunc(kept, func(o owned) bool { return o.mark.Subject.UID != namesake.UID }); len(kept) == 0 {
		return nil
	}
	if stamped, err := c.wasStamped(ctx, namesake); !stamped {
		return err
	}
	return c.release(ctx, kept)
}

// wasStamped reports whether a subject that is gone had a memory stamp, which a copy of it from a backup has too.
func (c Cleaner) wasStamped(ctx context.Context, gone mark.Subject) (bool, error) {
	home, stored := c.clusters.home, c.elsewhere.progress
	if stored == nil || stored.Origin == "" || stored.Subject.UID != gone.UID {
		return false, nil
	}
	// A workflow that may not patch its subjects goes on without stamps.
	return home.client().May(ctx, "patch", home.subject.resource, gone.Namespace)
}

func (c Cleaner) release(ctx context.Context, objects []owned) error {
	for _, o := range objects {
		if err := c.clusters.home.patchOwned(ctx, o.Object, released(o, false), "released"); err != nil {
			return err
		}
	}
	return nil
}

// isOrphaning reports whether the subject's objects were meant to stay when it went, and whether anything shows that.
func (c Cleaner) isOrphaning(ctx context.Context, d Departure, objects []owned) (orphaning, known bool, err error) {
	subject, uid := &c.clusters.home.subject, d.UID
	if subject.object != nil {
		uid = subject.object.UID
	}
	needsProbe := func(o owned) bool { return !o.mark.OwnerRef && !mark.Kept(o.Object) }
	switch {
	case uid == "", subject.object != nil && !subject.object.Terminating():
		return false, true, nil
	case d.Orphaning, subject.orphaning():
		return true, true, nil
	case len(c.elsewhere.listed()) == 0 && !c.shares.outlastSubject() && !c.things.OutlastSubject() &&
		!slices.ContainsFunc(objects, needsProbe):
		// Each object shows by its own owner reference whether it was orphaned.
		return false, true, nil
	}
	probe, err := c.probe.read(ctx)
	probed := probe != nil && probe.Annotation(probeAnnotation) == uid
	orphaned := func(o owned) bool { return o.mark.Subject.UID == uid && o.Firsthand() && o.lostReference() }
	switch {
	case err != nil:
		return false, false, err
	case probed && probe.OwnedBy(uid):
		return false, true, nil
	case probed, slices.ContainsFunc(objects, orphaned):
		return true, true, nil
	}
	return false, slices.ContainsFunc(objects, func(o owned) bool { return o.OwnedBy(uid) }), nil
}

// leftElsewhere gives the subject's objects in other clusters, and reports those that have to be left there.
func (c Cleaner) leftElsewhere(ctx context.Context, d Departure) ([]removal, error) {
	if d.Orphaning {
		c.elsewhere.forgetAll()
		return nil, c.elsewhere.Store(ctx)
	}
	pick := func(r progress.Remote, _ *cluster) bool { return r.Fired || !d.OnlyFired }
	found, err := c.elsewhere.find(c.clusters, pick)
	if err != nil {
		return nil, err
	}
	home, abandoned := c.clusters.home, map[plugin.Remote][]string{}
	found = slices.DeleteFunc(found, func(r removal) bool {
		listed := c.elsewhere.listed()[r.entry]
		// An object that was promised to stay must not keep its subject from going.
		lost := isKubeconfigMissing(r.err) || r.err != nil && (listed.Promised || d.Hurry)
		if lost {
			abandoned[listed.Cluster] = append(abandoned[listed.Cluster], r.Key.String())
			c.elsewhere.forget(r.entry)
		}
		return lost
	})
	for remote, names := range abandoned {
		const format = "%s cannot be reached, so what %s has there stays: %s"
		message := fmt.Sprintf(format, remote, home.subject.key, strings.Join(names, ", "))
		home.log(slog.LevelWarn, "not deleted", "for", message)
		c.events.warn(ctx, "LeftInOtherCluster", message, false)
	}
	return found, nil
}

// sortOut releases the objects that are to stay, and returns the others with their requests to the brake.
func (c Cleaner) sortOut(ctx context.Context, d Departure, all []removal) (removals []removal, err error) {
	home := c.clusters.home
	home.kept.findOwners(c.inventory.objects(home.subject.key))
	var spared, orphaned []owned
	for _, r := range all {
		if !r.deletable() {
			removals = append(removals, r)
			continue
		}
		fate := d.fateOf(r, &home.subject, home.applied.earlier[r.UID].run != 0, c.brake.holdsData(r.Key))
		switch fate {
		case leaveAlone:
			continue
		case releaseIt, releaseUnseen:
			if fate == releaseUnseen {
				stamped, err := c.wasStamped(ctx, r.mark.Subject)
				if err != nil {
					return nil, err
				}
				r.mark.Unseen = !stamped
			}
			if r.lostReference() {
				orphaned = append(orphaned, r.owned)
			} else {
				spared = append(spared, r.owned)
			}
			continue
		case deleteIt:
			r.request = deleteRequest(r.in, r.Object, brake.Meant)
			r.request.Exempt = true
		case askAsPromised:
			r.request = deleteRequest(r.in, r.Object, brake.Promised)
		case askAsUnprobed:
			r.request = deleteRequest(r.in, r.Object, brake.Stray)
		case askAsStray:
			r.request = deleteRequest(r.in, r.Object, brake.Stray)
			if r.request.Exempt, err = r.in.namespaceGoing(r.Key.Namespace); err != nil {
				return nil, err
			}
		}
		// An object that encloses a kept one is spared first, as nothing would show that once the kept one is released.
		if inside, encloses := home.kept.enclosed[r.UID]; !encloses {
			removals = append(removals, r)
		} else if err := c.spareForKept(ctx, r, inside); err != nil {
			return nil, err
		}
	}
	// The objects that show the subject to have been orphaned go last, so that a restart would still find one.
	return removals, c.release(ctx, append(spared, orphaned...))
}

// A fate is what becomes of one object of a subject that has left.
type fate int

const (
	deleteIt fate = iota
	releaseIt
	// releaseUnseen is for an object that was kept or orphaned while flowd was down.
	releaseUnseen
	// leaveAlone is for a kept object that may yet get its subject back, and for one the garbage collector will delete.
	leaveAlone
	// askAsStray needs an approval, since nothing shows that the object's subject was meant to go.
	askAsStray
	// askAsUnprobed is for data with neither an owner reference nor a probe to show whether it was to be orphaned.
	askAsUnprobed
	askAsPromised
)

// fateOf is told whether a run since the start has applied the object, and whether its kind holds data.
func (d Departure) fateOf(r removal, subject *subject, applied, holdsData bool) fate {
	// An object that a restore has brought was not seen to lose its subject, even if its mark names the one that left.
	owner, present := r.mark.Subject.UID, subject.object != nil
	sawLeave := !d.Doubted &&
		(d.Present || present && owner == subject.object.UID || d.UID != "" && owner == d.UID && (r.Firsthand() || applied))
	// A --cascade=orphan shows on the subject until the garbage collector has removed the reference. A restored
	// object never had a reference to lose.
	orphaned := r.mark.OwnerRef && (!present || subject.object.Terminating()) &&
		(r.lostReference() && r.Firsthand() || subject.orphaning())
	switch kept := mark.Kept(r.Object); {
	case r.promised():
		return askAsPromised
	case sawLeave && (kept || d.Orphaning || orphaned):
		return releaseIt
	case sawLeave && d.Unwatched && !r.mark.OwnerRef && !r.mark.Probed && holdsData:
		return askAsUnprobed
	case sawLeave:
		return deleteIt
	case (kept || r.lostReference()) && r.Firsthand() && r.entry == "":
		return releaseUnseen
	case kept, !present && r.OwnedBy(owner):
		return leaveAlone
	}
	return askAsStray
}
