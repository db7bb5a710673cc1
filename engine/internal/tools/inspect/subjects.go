package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// A roster is the subjects of one workflow, as they are found.
type roster map[kube.Key]*Subject

// of adds a subject in this state if it is new.
func (r roster) of(key kube.Key, state workflowstatus.State) *Subject {
	if r[key] == nil {
		r[key] = &Subject{Key: key, State: state}
	}
	return r[key]
}

func (i *Inspector) subjects(ctx context.Context, id mark.Workflow, stored workflowstatus.Status, w Workflow) roster {
	subjects := roster{}
	for _, stuck := range stored.Stuck {
		stuck.NextTry, stuck.Backoff = nextTry(stuck, i.Now), metav1.Duration{}
		// Those that fail come first.
		s := subjects.of(stuck.Subject, stuck.State)
		if s.Stuck = append(s.Stuck, stuck); stuck.Leaving != "" {
			s.Leaving = stuck.Leaving
		}
	}
	matches, complete := i.matches(ctx, id, stored.Watches)
	var candidates []*kube.Object
	for _, o := range matches {
		switch s := subjects.of(o.Key, unknown); {
		case o.Terminating():
			s.Leaving = workflowstatus.BeingDeleted
		case len(s.Stuck) > 0:
		case controller.IsPaused(o) || w.Reason == workflowstatus.SuspendedReason:
			s.State = workflowstatus.Paused
		default:
			candidates = append(candidates, o)
		}
	}
	if w.Ready == metav1.ConditionTrue || w.Reason == brake.Reason {
		for _, o := range provenReady(id, stored, candidates) {
			subjects[o.Key].State = workflowstatus.Ready
		}
	}

	ofOwner := unknown
	if complete && slices.ContainsFunc(stored.Held, func(h workflowstatus.Held) bool { return h.Cause == brake.Stray }) {
		ofOwner = missing
	}
	for _, kind := range stored.Owns {
		err := i.eachOwned(ctx, id, kind, func(owned, subject kube.Key) { statesecret.Add(&subjects.of(subject, ofOwner).Owns, owned) })
		if err != nil {
			i.Warn(fmt.Errorf("workflow %s: the %s objects that it owns are left out: %w", id, kind.Kind, err))
		}
	}
	// The workflow's own runs are always listed if they are stuck.
	if own := subjects[kube.Key{}]; own != nil && own.State == unknown && w.Ready == metav1.ConditionTrue {
		own.State = lo.Ternary(w.Reason == workflowstatus.SuspendedReason, workflowstatus.Paused, workflowstatus.Ready)
	}
	return subjects
}

// matches returns the subjects that the user may list, and whether those are all.
func (i *Inspector) matches(ctx context.Context, id mark.Workflow, watches []statesecret.Trigger) (all []*kube.Object, complete bool) {
	complete = true
	for _, watch := range watches {
		matches, err := trigger.Matches(ctx, i.Client, id, watch)
		if all = append(all, matches...); err != nil {
			complete = false
			i.Warn(fmt.Errorf("workflow %s: its %s subjects are left out: %w", id, watch.Kind.Kind, err))
		}
	}
	return lo.UniqBy(all, func(o *kube.Object) kube.Key { return o.Key }), complete
}

// provenReady returns the candidates that the status shows to have finished a run as they are now.
func provenReady(id mark.Workflow, stored workflowstatus.Status, candidates []*kube.Object) (ready []*kube.Object) {
	all := stored.EvidenceOfShards()
	for index, evidence := range all {
		part := shard.Shard{Index: index, Count: len(all)}
		its := lo.KeyBy(lo.Filter(candidates, func(o *kube.Object, _ int) bool { return part.Has(id, o.Key) }), workflowstatus.FingerprintOf)
		for _, proven := range evidence.Proves(lo.Keys(its)) {
			ready = append(ready, its[proven])
		}
	}
	return ready
}

func (i *Inspector) eachOwned(ctx context.Context, id mark.Workflow, kind statesecret.Kind, visit func(owned, subject kube.Key)) error {
	resource, err := i.Client.ResolveInAnyVersion(ctx, kind.GroupVersionKind())
	if err != nil {
		return err
	}
	list, err := i.Client.List(ctx, resource, kind.Namespace, metav1.ListOptions{LabelSelector: id.Selector()})
	for _, o := range list.Objects {
		if m, ok := id.Owns(o); ok {
			visit(o.Key, m.Subject.Key())
		}
	}
	return err
}
