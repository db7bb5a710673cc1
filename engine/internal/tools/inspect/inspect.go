// Package inspect finds out where workflows and their subjects stand, from the API server alone and as the user.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// unknown is the state of a subject of which the status says nothing, as it is now.
const unknown workflowstatus.State = "unknown"

const fromResource = "resource"

const notReportedReason = "NotReported"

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
	// Warnings are those that API servers have given it.
	Warnings []workflowstatus.Warning `json:"warnings,omitempty"`
	Runs     []Subject                `json:"runs"`
}

// A Subject is a subject with its runs that wait or fail. Its key is zero for the workflow's own runs.
type Subject struct {
	Key   kube.Key             `json:"subject,omitzero"`
	State workflowstatus.State `json:"state"`
	// Leaving is empty unless it is being torn down.
	Leaving workflowstatus.Leaving `json:"leaving,omitempty"`
	Stuck   []workflowstatus.Stuck `json:"stuck,omitempty"`
	Owns    []kube.Key             `json:"owns,omitempty"`
}

// An Inspector reads as one user.
type Inspector struct {
	Client         *kube.Client
	StateNamespace string
	// Warn is told of what cannot be read. The rest is still shown.
	Warn func(error)
	Now  time.Time

	// leases are by namespace.
	leases map[string]heldLeases
}

// All gives the resources of a namespace, or with "" of all, and the files whose state is in the state namespace.
func (i *Inspector) All(ctx context.Context, namespace string) ([]Workflow, error) {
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
func (i *Inspector) One(ctx context.Context, id mark.Workflow, subject string) (Workflow, error) {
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

func (i *Inspector) describe(ctx context.Context, id mark.Workflow, statusObject *kube.Object) Workflow {
	stored := workflowstatus.On(statusObject)
	w := Workflow{
		Namespace: id.Namespace, Name: id.Name, From: fromResource, Tally: stored.Tally, Runs: []Subject{},
		Ready: metav1.ConditionUnknown, Reason: notReportedReason, Message: "no flowd has reported on it yet",
	}
	if ready := meta.FindStatusCondition(stored.Conditions, workflowstatus.ConditionType); ready != nil {
		w.Ready, w.Reason, w.Message = ready.Status, ready.Reason, ready.Message
	}
	if w.Ready == metav1.ConditionTrue && stored.ObservedGeneration < statusObject.Generation() {
		w.Ready, w.Reason, w.Subjects.Ready = metav1.ConditionUnknown, notReportedReason, 0
		w.Message = "no flowd has reported on its last edit yet"
	}
	if statesecret.StatusObjectResource(statusObject.Key) == kube.Secrets {
		record, _ := statesecret.RecordOn(statusObject) // It was found by its record.
		w.From, stored.Watches, stored.Owns = "file", record.Triggers, record.Kinds
		if record.Digest == "" {
			w.Ready, w.Reason, w.Message, w.Tally = metav1.ConditionFalse, "Released", "it has been retired", workflowstatus.Tally{}
			return w
		}
	}
	w.Held, w.Warnings = workflowstatus.ByCause(stored.Held), stored.Warnings
	w.NextTick = notBefore(w.NextTick, i.Now)
	known := i.checkRunning(ctx, id, stored.LeaseNamespace, &w)
	subjects := i.subjects(ctx, id, stored, w)
	for _, s := range subjects {
		if !known && s.State == unknown && w.Ready == metav1.ConditionTrue {
			known = true
			i.Warn(fmt.Errorf("workflow %s: flowd has not reported on every subject, and may not be running", id))
		}
		for n := range s.Stuck {
			if w.Reason == notRunningReason {
				s.Stuck[n].NextTry = time.Time{}
			}
		}
		slices.SortFunc(s.Owns, func(a, b kube.Key) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.Compare(b)) })
		w.Runs = append(w.Runs, *s)
	}
	rank := []workflowstatus.State{
		workflowstatus.Failed, workflowstatus.Waiting, missing, unknown, workflowstatus.Paused, workflowstatus.Ready,
	}
	slices.SortFunc(w.Runs, func(a, b Subject) int {
		return cmp.Or(cmp.Compare(slices.Index(rank, a.State), slices.Index(rank, b.State)),
			a.Key.Compare(b.Key), cmp.Compare(a.Key.Kind, b.Key.Kind))
	})
	return w
}
