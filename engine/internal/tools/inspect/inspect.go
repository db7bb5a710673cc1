// Package inspect finds out where workflows and their subjects stand, from the API server alone and as the user.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// unlisted is the state of a subject that may be waiting or failing, since not all of those fitted in the status.
const unlisted workflowstatus.State = "unknown"

// missing is the state of a subject that is gone, and is known only from the marks on its objects.
const missing workflowstatus.State = "missing"

// A Workflow is what flowd status prints. Its JSON is a promise to users.
type Workflow struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// From is "resource" or "file".
	From string `json:"from"`
	// Ready is "True", "False" or "Unknown".
	Ready   metav1.ConditionStatus `json:"ready"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message,omitempty"`
	workflowstatus.Tally
	// Held has an entry for each cause.
	Held []workflowstatus.Held `json:"held,omitempty"`
	Runs []Subject             `json:"runs"`
}

// A Subject is a subject with its runs that wait or fail. Its key is zero for the workflow's own runs.
type Subject struct {
	Key   kube.Key               `json:"subject,omitzero"`
	State workflowstatus.State   `json:"state"`
	Stuck []workflowstatus.Stuck `json:"stuck,omitempty"`
	Owns  []kube.Key             `json:"owns,omitempty"`
}

// An Inspector reads as one user.
type Inspector struct {
	Client         *kube.Client
	StateNamespace string
	// Warn is told of what cannot be read. The rest is still shown.
	Warn func(error)
}

// All gives the resources of a namespace, or with "" of all, and the files whose state is in the state namespace.
func (i Inspector) All(ctx context.Context, namespace string) ([]Workflow, error) {
	files, filesErr := statesecret.FileStatusObjects(ctx, i.Client, i.StateNamespace)
	resources, err := i.Client.List(ctx, kube.Workflows, namespace, metav1.ListOptions{})
	statusObjects := map[mark.Workflow]*kube.Object{}
	switch {
	case err == nil:
		for _, o := range resources.Objects {
			statusObjects[mark.Workflow{Namespace: o.Key.Namespace, Name: o.Key.Name}] = o
		}
		// Most users may not read flowd's state Secrets, so being forbidden is worth no warning.
		if filesErr != nil && !apierrors.IsForbidden(filesErr) {
			i.Warn(filesErr)
		}
	case filesErr != nil:
		return nil, errors.Join(err, filesErr)
	case !kube.IsNotServed(err):
		i.Warn(err)
	}
	maps.Copy(statusObjects, files)
	found := []Workflow{}
	byName := func(a, b mark.Workflow) int { return cmp.Compare(a.String(), b.String()) }
	for _, id := range slices.SortedFunc(maps.Keys(statusObjects), byName) {
		found = append(found, i.describe(ctx, id, statusObjects[id]))
	}
	return found, nil
}

// One gives a workflow with all its subjects, or with those that NAME or NAMESPACE/NAME means.
func (i Inspector) One(ctx context.Context, id mark.Workflow, subject string) (Workflow, error) {
	statusObject, err := statesecret.FindStatusObject(ctx, i.Client, i.StateNamespace, id)
	if err != nil {
		return Workflow{}, err
	}
	w := i.describe(ctx, id, statusObject)
	w.Runs = slices.DeleteFunc(w.Runs, func(s Subject) bool { return !(statesecret.Request{Subject: subject}).Means(s.Key) })
	if subject != "" && len(w.Runs) == 0 {
		return w, fmt.Errorf("workflow %s has no subject %s", id, subject)
	}
	return w, nil
}

func (i Inspector) describe(ctx context.Context, id mark.Workflow, statusObject *kube.Object) Workflow {
	stored := workflowstatus.On(statusObject)
	w := Workflow{
		Namespace: id.Namespace, Name: id.Name, From: "resource", Tally: stored.Tally, Runs: []Subject{},
		Ready: metav1.ConditionUnknown, Reason: "NotReported", Message: "no flowd has reported on it yet",
	}
	if ready := meta.FindStatusCondition(stored.Conditions, workflowstatus.ConditionType); ready != nil {
		w.Ready, w.Reason, w.Message = ready.Status, ready.Reason, ready.Message
	}
	if statesecret.StatusObjectResource(statusObject.Key) == kube.Secrets {
		record, _ := statesecret.RecordOn(statusObject) // It was found by its record.
		w.From, stored.Watches, stored.Owns = "file", record.Triggers, record.Kinds
		if record.Digest == "" {
			w.Ready, w.Reason, w.Message, w.Tally = metav1.ConditionFalse, "Released", "it has been retired", workflowstatus.Tally{}
			return w
		}
	}
	w.Held = workflowstatus.ByCause(stored.Held)
	subjects := i.subjects(ctx, id, stored, w)
	for _, s := range subjects {
		slices.SortFunc(s.Owns, func(a, b kube.Key) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.Compare(b)) })
		w.Runs = append(w.Runs, *s)
	}
	rank := []workflowstatus.State{
		workflowstatus.Failed, workflowstatus.Waiting, missing, unlisted, workflowstatus.Paused, workflowstatus.Ready,
	}
	slices.SortFunc(w.Runs, func(a, b Subject) int {
		return cmp.Or(cmp.Compare(slices.Index(rank, a.State), slices.Index(rank, b.State)),
			a.Key.Compare(b.Key), cmp.Compare(a.Key.Kind, b.Key.Kind))
	})
	return w
}

func (i Inspector) subjects(ctx context.Context, id mark.Workflow, stored workflowstatus.Status, w Workflow) map[kube.Key]*Subject {
	subjects := map[kube.Key]*Subject{}
	listed := 0
	for _, stuck := range stored.Stuck {
		// Those that fail come first.
		if subjects[stuck.Subject] == nil {
			subjects[stuck.Subject] = &Subject{Key: stuck.Subject, State: stuck.State}
			listed += min(len(stuck.Subject.Name), 1)
		}
		subjects[stuck.Subject].Stuck = append(subjects[stuck.Subject].Stuck, stuck)
	}
	usual := workflowstatus.Ready
	switch counts := stored.Subjects; {
	case w.Reason == workflowstatus.SuspendedReason:
		usual = workflowstatus.Paused
	case w.Ready != metav1.ConditionTrue && w.Reason != brake.Reason || counts.Total-counts.Ready-counts.Paused > listed:
		usual = unlisted
	}
	of := func(key kube.Key) *Subject {
		subjects[key] = cmp.Or(subjects[key], &Subject{Key: key, State: usual})
		return subjects[key]
	}
	strays := slices.ContainsFunc(stored.Held, func(h workflowstatus.Held) bool { return h.Cause == brake.Stray })
	for _, watch := range stored.Watches {
		matches, err := trigger.Matches(ctx, i.Client, id, watch)
		if err != nil {
			strays = false
			i.Warn(fmt.Errorf("workflow %s: its %s subjects are left out: %w", id, watch.Kind.Kind, err))
		}
		for _, o := range matches {
			if s := of(o.Key); len(s.Stuck) == 0 && controller.IsPaused(o) {
				s.State = workflowstatus.Paused
			}
		}
	}
	if strays {
		usual = missing
	}
	for _, kind := range stored.Owns {
		err := i.eachOwned(ctx, id, kind, func(owned, subject kube.Key) { statesecret.Add(&of(subject).Owns, owned) })
		if err != nil {
			i.Warn(fmt.Errorf("workflow %s: the %s objects that it owns are left out: %w", id, kind.Kind, err))
		}
	}
	return subjects
}

func (i Inspector) eachOwned(ctx context.Context, id mark.Workflow, kind statesecret.Kind, visit func(owned, subject kube.Key)) error {
	resource, err := i.Client.Resolve(ctx, kind.GroupVersionKind())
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
