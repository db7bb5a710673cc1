package ownership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/bits"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// shares keeps the list of other people's objects of which the subject has set fields, and gives those fields up.
// Nothing on such an object leads back to the subject, so the list is part of its progress, and is stored before a write.
type shares struct {
	// progress is nil if the subject has none.
	progress *progress.Progress
	clusters *clusters
	events   *events
	effects  effects
	inputs   *inputTracker
	// stated are the setters that this run has come to, and settled those that runs have found to need no write.
	stated  map[setterOf]bool
	settled *map[setterOf]settledFields
}

// A setterOf is one field manager on one share.
type setterOf struct{ share, manager string }

func (s *shares) listed() map[string]*progress.Share {
	if s.progress == nil {
		return nil
	}
	return s.progress.Shares
}

func (s *shares) store(ctx context.Context) error {
	return s.effects.status.Save(kube.Bookkeeping(ctx))
}

// outlastSubject reports whether some of the fields are on another object than the subject.
func (s *shares) outlastSubject() bool {
	for _, share := range s.listed() {
		if !s.isSubject(share) {
			return true
		}
	}
	return false
}

func (s *shares) isSubject(share *progress.Share) bool {
	return share.Cluster == plugin.Remote{} && share.Object == s.clusters.home.subject.key
}

// enter lists an object and a setter of it, and returns the setter's field manager.
func (s *shares) enter(in *cluster, live *kube.Object, by plugin.Setter) (*progress.Share, string) {
	share := &progress.Share{Object: live.Key}
	if in.isRemote() {
		share.Cluster = *in.remote
	}
	if known := s.listed()[share.Name()]; known != nil {
		share = known
	}
	share.APIVersion = live.APIVersion
	put(&s.progress.Shares, share.Name(), share)

	setter := progress.Setter{
		Manager: in.id.Setter(in.subject.key, by.Place), Place: stableHash(by.Place), Items: stableHash(by.Items),
		Step: by.Step, Fired: in.firing != nil,
	}
	at := slices.IndexFunc(share.Setters, func(other progress.Setter) bool { return other.Place == setter.Place })
	if at < 0 {
		// A step with no id gets a new key from any edit. It goes on as the same manager, so that one write makes the change.
		at = slices.IndexFunc(share.Setters, func(other progress.Setter) bool {
			return other.Items == setter.Items && other.Fired == setter.Fired && !by.HasStep(other.Step)
		})
	}
	if at >= 0 {
		setter.Manager, setter.Footprint = share.Setters[at].Manager, share.Setters[at].Footprint
		share.Setters[at] = setter
	} else {
		for slices.ContainsFunc(share.Setters, func(other progress.Setter) bool { return other.Manager == setter.Manager }) {
			// The edit has been undone in a copy of the step, whose manager the edited one still has.
			setter.Manager = in.id.Setter(in.subject.key, setter.Manager)
		}
		share.Setters = append(share.Setters, setter)
	}
	put(&s.stated, setterOf{share.Name(), setter.Manager}, true)
	return share, setter.Manager
}

// forgetVanished keeps the list from growing with each tick that sets fields of something short-lived, such as a Pod.
// It looks each time that the list has doubled.
func (s *shares) forgetVanished(ctx context.Context, in *cluster, resource kube.Resource, like *progress.Share, before int) {
	count := len(s.listed())
	if count < firstSweep || bits.Len(uint(count)) == bits.Len(uint(before)) {
		return
	}
	for name, share := range s.listed() {
		sibling := share.Cluster == like.Cluster && share.Object.GroupKind() == like.Object.GroupKind()
		if sibling && in.seen[share.Object] == nil {
			if exists, err := in.client().Exists(ctx, resource, share.Object); err == nil && !exists {
				delete(s.progress.Shares, name)
			}
		}
	}
}

// prune gives up the fields that an earlier reconcile set, and this one did not. Those in a cluster whose kubeconfig has
// gone stay listed, in case it comes back.
func (s *shares) prune(ctx context.Context) error {
	unstated := func(share *progress.Share, setter progress.Setter) bool {
		return !setter.Fired && !s.stated[setterOf{share.Name(), setter.Manager}]
	}
	return s.giveUp(ctx, unstated, func(_ *progress.Share, err error) error {
		if isKubeconfigMissing(err) {
			return nil
		}
		return err
	})
}

// clear gives up the fields of a subject that has left. One that can never be given up does not keep it from going.
func (s *shares) clear(ctx context.Context, d Departure) error {
	subject := s.clusters.home.subject.object
	if d.Orphaning {
		return s.forgetAll(ctx)
	}
	maps.DeleteFunc(s.listed(), func(_ string, share *progress.Share) bool {
		return s.isSubject(share) && (subject == nil || subject.Terminating())
	})
	pick := func(_ *progress.Share, setter progress.Setter) bool { return setter.Fired || !d.OnlyFired }
	return s.giveUp(ctx, pick, func(share *progress.Share, err error) error {
		if err == nil || outcome.IsPending(err) || !d.Hurry && !isKubeconfigMissing(err) && !kube.IsInvalidField(err) {
			return err
		}
		s.abandon(ctx, share, err)
		return nil
	})
}

// forgetAll leaves the fields as they are.
func (s *shares) forgetAll(ctx context.Context) error {
	if len(s.listed()) == 0 {
		return nil
	}
	s.progress.Shares = nil
	return s.store(ctx)
}

func (s *shares) abandon(ctx context.Context, share *progress.Share, cause error) {
	message := fmt.Sprintf("the fields that were set on %s stay: %v", share.Object, cause)
	s.clusters.home.log(slog.LevelWarn, "not given up", "for", message)
	s.events.warn(ctx, "FieldsStay", message, false)
	delete(s.progress.Shares, share.Name())
}

// giveUp deals with the setters that pick chooses, the latest first. judge says what becomes of an error.
func (s *shares) giveUp(
	ctx context.Context, pick func(*progress.Share, progress.Setter) bool, judge func(*progress.Share, error) error,
) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(s.listed())) {
		share := s.listed()[name]
		for _, setter := range slices.Backward(slices.Clone(share.Setters)) {
			if !pick(share, setter) {
				continue
			}
			err := s.withdraw(ctx, share, setter.Manager)
			if kube.IsNotServed(err) {
				// The kind is someone else's to remove.
				s.abandon(ctx, share, err)
				problems = append(problems, nil)
			} else {
				problems = append(problems, judge(share, err))
			}
			if err != nil {
				break
			}
		}
	}
	if problems == nil {
		return nil
	}
	return outcome.Combine(append(problems, s.store(ctx)))
}

// withdraw gives up the fields of one setter, and takes it off the list.
func (s *shares) withdraw(ctx context.Context, share *progress.Share, manager string) (err error) {
	in := s.clusters.home
	if share.Cluster != (plugin.Remote{}) {
		defer s.clusters.config.Blocking()()
		if in, err = s.clusters.get(share.Cluster); err != nil {
			return err
		}
	}
	resource, live, err := readShared(ctx, in, share, manager)
	if err == nil && live != nil {
		in.secrets.AddObject(live.Content())
		_, err = (&fieldWriter{shares: s, in: in, resource: resource, share: share, manager: manager}).converge(ctx, live)
		err = in.mendRemovedVersion(ctx, resource, share.Object, err)
	}
	if err != nil {
		return failed("give up the fields of", resource, share.Object, err)
	}
	delete(*s.settled, setterOf{share.Name(), manager})
	share.Setters = slices.DeleteFunc(share.Setters, func(setter progress.Setter) bool { return setter.Manager == manager })
	if len(share.Setters) == 0 {
		delete(s.progress.Shares, share.Name())
	}
	return nil
}

// readShared asks the server, since the cache may lack a write that had no clear answer. If the version in which the
// fields were set has gone it takes another, provided that this has them in the same places.
func readShared(ctx context.Context, in *cluster, share *progress.Share, manager string) (kube.Resource, *kube.Object, error) {
	kind := schema.FromAPIVersionAndKind(share.APIVersion, share.Object.Kind)
	resource, err := in.client().ResolveInAnyVersion(ctx, kind)
	if err != nil {
		return resource, nil, err
	}
	live, err := in.client().Get(ctx, resource, share.Object)
	if kube.IsNotServed(err) {
		// The next run finds out whether it is only this version that has gone.
		return resource, nil, outcome.Stale(errors.New(err.Error()))
	}
	if live != nil && resource.GroupVersionKind != kind {
		held := fieldset.Parse(live.AppliedBy(manager)).Leaves()
		// A server that has lost the version drops all managedFields at the next update, and the fields stay.
		if len(held) == 0 || slices.ContainsFunc(held, func(path fieldset.Path) bool { return path.In(live.Content()) == nil }) {
			return resource, nil, &kube.NotServedError{Kind: kind, Instead: resource.GroupVersionKind}
		}
	}
	return resource, live, err
}
