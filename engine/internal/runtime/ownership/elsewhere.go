package ownership

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/bits"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// No watch leads to what a subject owns in other clusters, so its progress lists those objects.

// firstSweep is how long that list gets before it is searched for objects that have gone by themselves.
const firstSweep = 64

// promised is true of an object in another cluster that only an earlier release's promise keeps.
func (r removal) promised() bool { return r.record != "" && isPromised(r.Object, r.mark) }

func isPromised(o *kube.Object, m mark.Mark) bool {
	return m.Keep && !m.Elsewhere && o.Annotation(object.KeepAnnotation) != "true"
}

func (s *Session) elsewhere() map[string]progress.Remote {
	if s.run.Progress == nil {
		return nil
	}
	return s.run.Progress.Elsewhere
}

func (s *Session) listElsewhere(r progress.Remote) {
	if known, ok := s.elsewhere()[r.Name()]; ok {
		r.Order = known.Order // Order alone is no reason to write.
		if known == r {
			return
		}
	}
	put(&s.run.Progress.Elsewhere, r.Name(), r)
	s.unstoredElsewhere = true
}

func (s *Session) forgetElsewhere(name string) {
	if _, ok := s.elsewhere()[name]; ok {
		delete(s.run.Progress.Elsewhere, name)
		s.unstoredElsewhere = true
	}
}

// StoreElsewhere stores the list of objects in other clusters, if it has changed.
func (s *Session) StoreElsewhere(ctx context.Context) error {
	if !s.unstoredElsewhere {
		return nil
	}
	err := s.run.StoreOwed(kube.Bookkeeping(ctx), s.owed)
	s.unstoredElsewhere = err != nil
	return err
}

// enlist notes an object of another cluster before it is written, or with live, after it has been met.
func (a application) enlist(ctx context.Context, live *kube.Object) error {
	r := progress.Remote{
		Cluster: a.remote, APIVersion: a.resource.GroupVersion().String(), Object: a.key, Order: [2]int{a.options.Step, a.position}, Fired: a.firing != nil,
	}
	_, known := a.home.elsewhere()[r.Name()]
	o, ours := ownedBy(a.config.ID, live)
	switch {
	case a.home.run.Progress == nil:
	case a.kept(), live != nil && (!ours || o.mark.Subject.Key() != a.run.Key):
		a.home.forgetElsewhere(r.Name())
	case live != nil:
		r.Fired, r.Promised = o.mark.Scope != "", isPromised(live, o.mark)
		if a.home.listElsewhere(r); r.Promised && !known {
			return a.enlistPromised(ctx)
		}
	case !known:
		a.home.listElsewhere(r)
		if count := len(a.home.elsewhere()); count >= firstSweep && bits.OnesCount(uint(count)) == 1 {
			a.forgetVanished(ctx, r)
		}
	}
	return nil
}

// enlistPromised finds the objects beside this one that the release applied, and that no step names any more.
func (a application) enlistPromised(ctx context.Context) error {
	list, err := a.config.Cache.Client().List(ctx, a.resource, a.key.Namespace, metav1.ListOptions{LabelSelector: a.config.ID.Selector()})
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	for _, listed := range list.Objects {
		if o, ok := ownedBy(a.config.ID, listed); ok && o.mark.Subject.Key() == a.run.Key && isPromised(listed, o.mark) {
			a.home.listElsewhere(progress.Remote{
				Cluster: a.remote, APIVersion: listed.APIVersion, Object: listed.Key, Order: o.mark.Order, Fired: o.mark.Scope != "", Promised: true,
			})
		}
	}
	return nil
}

// forgetVanished keeps the list from growing with each tick that makes something short-lived, such as a Job.
func (a application) forgetVanished(ctx context.Context, beside progress.Remote) {
	list, err := a.config.Cache.Client().List(ctx, a.resource, a.key.Namespace, metav1.ListOptions{LabelSelector: a.config.ID.Selector()})
	if err != nil {
		return // The next sweep may have better luck.
	}
	present := map[string]bool{beside.Object.Name: true}
	for _, o := range list.Objects {
		present[o.Key.Name] = true
	}
	for name, r := range a.home.elsewhere() {
		if r.Fired && r.Cluster == beside.Cluster && r.Object == a.resource.Key(a.key.Namespace, r.Object.Name) && !present[r.Object.Name] {
			a.home.forgetElsewhere(name)
		}
	}
}

// unnamedElsewhere gives the objects in other clusters that a reconcile applied, and this one did not.
// Those of a cluster whose kubeconfig has gone stay listed, in case it comes back.
func (s *Session) unnamedElsewhere(ctx context.Context) ([]removal, error) {
	found, err := s.findElsewhere(ctx, func(r progress.Remote, far *Session) bool {
		return !r.Fired && (far == nil || !far.named[r.Object] && far.fired[r.Object] == "")
	})
	return slices.DeleteFunc(found, func(r removal) bool {
		if r.err != nil {
			return isKubeconfigMissing(r.err)
		}
		for _, far := range s.far {
			if _, applied := far.remembered.applied[r.UID]; applied {
				// Two Secrets name one cluster.
				s.forgetElsewhere(r.record)
				return true
			}
		}
		s.carryOver(r.UID)
		return false
	}), err
}

// leftElsewhere gives all that a subject which has left has in other clusters.
func (s *Session) leftElsewhere(ctx context.Context, d Departure, onlyFired bool) ([]removal, error) {
	if d.Orphaning {
		s.ForgetElsewhere()
		return nil, s.StoreElsewhere(ctx)
	}
	found, err := s.findElsewhere(ctx, func(r progress.Remote, _ *Session) bool { return r.Fired || !onlyFired })
	if err != nil {
		return nil, err
	}
	abandoned := map[plugin.Remote][]string{}
	found = slices.DeleteFunc(found, func(r removal) bool {
		listed := s.elsewhere()[r.record]
		// One that was promised to stay never held its subject.
		lost := isKubeconfigMissing(r.err) || r.err != nil && (listed.Promised || d.Hurry)
		if lost {
			abandoned[listed.Cluster] = append(abandoned[listed.Cluster], r.Key.String())
			s.forgetElsewhere(r.record)
		}
		return lost
	})
	for cluster, names := range abandoned {
		message := fmt.Sprintf("%s cannot be reached, so what %s has there stays: %s", cluster, s.run.Key, strings.Join(names, ", "))
		s.Log(slog.LevelWarn, "not deleted", "for", message)
		s.Warn(ctx, "LeftInOtherCluster", message, false)
	}
	return found, nil
}

// ForgetElsewhere lets go of what the subject has in other clusters.
func (s *Session) ForgetElsewhere() {
	for name := range s.elsewhere() {
		s.forgetElsewhere(name)
	}
}

func isKubeconfigMissing(err error) bool {
	_, reason := outcome.Of(err)
	return reason == kubeconfigMissing
}

// findElsewhere reads the listed objects that pick chooses, and forgets those that are gone, kept or no longer
// the subject's. The session that pick is given is nil if the cluster cannot be reached.
func (s *Session) findElsewhere(ctx context.Context, pick func(progress.Remote, *Session) bool) (found []removal, pending error) {
	type link struct {
		far *Session
		err error
	}
	links := map[plugin.Remote]link{}
	for _, name := range slices.Sorted(maps.Keys(s.elsewhere())) {
		listed := s.elsewhere()[name]
		l, tried := links[listed.Cluster]
		if !tried {
			l.far, l.err = s.farSession(ctx, listed.Cluster)
			links[listed.Cluster] = l
		}
		if !pick(listed, l.far) {
			continue
		}
		var live *kube.Object
		if l.err == nil {
			live, l.err = l.far.readListed(listed)
		}
		o, ours := ownedBy(s.config.ID, live)
		switch {
		case outcome.IsPending(l.err):
			pending = l.err
		case l.err != nil:
			unread := owned{&kube.Object{Key: listed.Object}, mark.Mark{Order: listed.Order}}
			found = append(found, removal{owned: unread, record: name, err: unreachable(listed, l.err)})
		case !ours || o.mark.Subject.Key() != s.run.Key || mark.Kept(live) && !isPromised(live, o.mark):
			s.forgetElsewhere(name)
		default:
			found = append(found, removal{owned: o, in: l.far, record: name})
		}
	}
	return found, pending
}

func (s *Session) readListed(listed progress.Remote) (*kube.Object, error) {
	resource, err := s.run.Reader.Resource(schema.FromAPIVersionAndKind(listed.APIVersion, listed.Object.Kind))
	if err != nil {
		return nil, err
	}
	return s.run.Reader.Get(resource, listed.Object)
}

func unreachable(listed progress.Remote, cause error) error {
	if isKubeconfigMissing(cause) {
		return cause
	}
	return fmt.Errorf("cannot delete %s from %s; if that cluster is gone for good, delete the Secret: %w", listed.Object, listed.Cluster, cause)
}

// census counts the objects that the subject has in other clusters.
func (s *Session) census() (kinds map[schema.GroupKind]int) {
	for _, listed := range s.elsewhere() {
		put(&kinds, listed.Object.GroupKind(), kinds[listed.Object.GroupKind()]+1)
	}
	return kinds
}
