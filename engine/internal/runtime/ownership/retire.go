package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A Retirement frees a cluster of a workflow that no longer runs. It deletes nothing, and can be repeated.
type Retirement struct {
	ID     mark.Workflow
	Client *kube.Client
	State  *statesecret.State
	// Share bounds the memory for the subjects' progress.
	Share capacity.Share
	// Subjects and Finalizers add to those in the state, in case that was lost.
	Subjects   []statesecret.Kind
	Finalizers []string
	// Borrowed means that Client has more rights than the workflow's author, who may have named anyone's finalizer on any
	// kind. Such a one is then taken off only where the server says that the workflow put it.
	Borrowed bool
	// Mine, if set, picks the subjects to free.
	Mine func(kube.Key) bool
	// Done is told of each object that is changed, and Skipped of each kind that the server no longer has.
	Done    func(key kube.Key, what string)
	Skipped func(error)
	// Refused, if set, is told of each request that is forbidden, and the rest goes on.
	Refused func(error)
}

// Free releases the objects before the finalizers. The other way round, a subject could go in between,
// and a later start of the workflow would take its objects for leaks.
func (r Retirement) Free(ctx context.Context) error {
	record := r.State.Record()
	for _, kind := range record.Kinds {
		if err := r.tolerate(r.inKind(ctx, kind, r.releaseObjects)); err != nil {
			return err
		}
	}
	if err := r.releaseThings(ctx); err != nil {
		return err
	}
	statesecret.Add(&r.Finalizers, record.Finalizers...)
	return r.freeSubjects(ctx, "")
}

func (r Retirement) releaseThings(ctx context.Context) error {
	if !r.State.Record().Elsewhere {
		return nil
	}
	store := statesecret.NewProgressStore(r.State, r.Mine).Within(r.Share)
	defer store.Close()
	return store.ReleaseThings(ctx, func(subject kube.Key, label string) { r.Done(subject, "no longer owns "+label) })
}

// Abandon removes the engine's finalizer and touches nothing else of the subjects, so it may be done as flowd itself.
// The namespace, if given, narrows where it looks.
func (r Retirement) Abandon(ctx context.Context, namespace string) error {
	if err := r.releaseThings(ctx); err != nil {
		return err
	}
	if r.Finalizers = nil; !slices.Contains(r.State.Record().Finalizers, r.ID.Finalizer()) {
		return nil
	}
	return r.freeSubjects(ctx, namespace)
}

// AbandonSubject is Abandon for one subject.
func (r Retirement) AbandonSubject(ctx context.Context, resource kube.Resource, key kube.Key) error {
	return r.removeFinalizers(ctx, resource, key, func(name string) bool { return name == r.ID.Finalizer() })
}

func (r Retirement) freeSubjects(ctx context.Context, namespace string) error {
	record := r.State.Record()
	statesecret.Add(&r.Finalizers, r.ID.Finalizer())
	for _, trigger := range slices.Concat(record.Triggers, record.Retired) {
		statesecret.Add(&r.Subjects, trigger.Kind)
	}
	for _, kind := range r.Subjects {
		neverWatched := slices.Contains(record.Refused, kind)
		kind.Namespace = cmp.Or(kind.Namespace, namespace)
		err := r.inKind(ctx, kind, r.releaseSubjects)
		if neverWatched && apierrors.IsForbidden(err) {
			continue
		}
		if err := r.tolerate(err); err != nil {
			return err
		}
	}
	return nil
}

func (r Retirement) tolerate(err error) error {
	if r.Refused != nil && apierrors.IsForbidden(err) {
		r.Refused(err)
		return nil
	}
	return err
}

func (r Retirement) isMine(subject kube.Key) bool { return r.Mine == nil || r.Mine(subject) }

func (r Retirement) inKind(
	ctx context.Context, kind statesecret.Kind, release func(context.Context, kube.Resource, string) error,
) error {
	resource, err := r.Client.ResolveInAnyVersion(ctx, kind.GroupVersionKind())
	if kube.IsNotServed(err) {
		r.Skipped(err)
		return nil
	} else if err != nil {
		return err
	}
	return release(ctx, resource, kind.Namespace)
}

func (r Retirement) releaseObjects(ctx context.Context, resource kube.Resource, namespace string) error {
	var keys []kube.Key
	err := r.Client.Each(ctx, resource, namespace, r.ID.Selector(), func(o *kube.Object) { keys = append(keys, o.Key) })
	if err != nil {
		return err
	}
	for _, key := range keys {
		err := r.edit(ctx, resource, key, "is no longer owned", func(live *kube.Object) *kube.Patch {
			o, ok := ownedBy(r.ID, live)
			if !ok || !r.isMine(o.mark.Subject.Key()) {
				return nil
			}
			return new(metadataPatch(r.ID.Manager(), resource, live, released(o, false)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r Retirement) releaseSubjects(ctx context.Context, resource kube.Resource, namespace string) error {
	own := func(name string) bool { return slices.Contains(r.Finalizers, name) }
	var finalized []kube.Key
	err := r.Client.EachFinalized(ctx, resource, namespace, func(key kube.Key, finalizers []string) {
		if slices.ContainsFunc(finalizers, own) && r.isMine(key) {
			finalized = append(finalized, key)
		}
	})
	for _, key := range finalized {
		others, unknown := r.othersFinalizers(ctx, resource, key)
		if err = errors.Join(err, unknown); unknown != nil {
			continue
		}
		err = errors.Join(err, r.removeFinalizers(ctx, resource, key, func(name string) bool { return own(name) && !slices.Contains(others, name) }))
	}
	return err
}

func (r Retirement) removeFinalizers(ctx context.Context, resource kube.Resource, key kube.Key, own func(name string) bool) error {
	return r.edit(ctx, resource, key, "is free of the workflow's finalizers", func(live *kube.Object) *kube.Patch {
		if !slices.ContainsFunc(live.Finalizers(), own) {
			return nil
		}
		return new(finalizersPatch(r.ID.Manager(), resource, live, slices.DeleteFunc(live.Finalizers(), own)))
	})
}

// othersFinalizers returns those on an object that the workflow names, but cannot be shown to have put there.
func (r Retirement) othersFinalizers(ctx context.Context, resource kube.Resource, key kube.Key) (others []string, err error) {
	if !r.Borrowed || len(r.Finalizers) == 1 {
		return nil, nil
	}
	whole, err := r.Client.GetWhole(ctx, resource, key)
	if kube.IsGone(err, resource, key) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("release %s: %w", key, err)
	}
	for _, name := range whole.GetFinalizers() {
		if name != r.ID.Finalizer() && slices.Contains(r.Finalizers, name) && !kube.AddedFinalizer(whole, r.ID.Manager(), name) {
			others = append(others, name)
			r.Skipped(fmt.Errorf("the finalizer %s of %s, which this workflow is not known to have put there", name, key))
		}
	}
	return others, nil
}

func (r Retirement) edit(
	ctx context.Context, resource kube.Resource, key kube.Key, what string, plan func(*kube.Object) *kube.Patch,
) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := r.Client.Get(ctx, resource, key)
		if live == nil {
			return err
		}
		if patch := plan(live); patch != nil {
			if _, err = r.Client.Patch(ctx, *patch); err == nil {
				r.Done(key, what)
			}
		}
		return err
	})
	if err != nil && !kube.IsGone(err, resource, key) {
		return r.tolerate(fmt.Errorf("release %s: %w", key, err))
	}
	return nil
}
