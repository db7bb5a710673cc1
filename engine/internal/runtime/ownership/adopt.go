package ownership

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

// adopt takes over an object that no subject owns, if the step allows that. It takes only the version that was judged.
func (a *application) adopt(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	allowed := false
	if a.options.Adopt != nil {
		var err error
		if allowed, err = a.options.Adopt(live.Content()); err != nil {
			return nil, err
		}
	}
	switch {
	case live.Terminating():
		return nil, outcome.Waitf("Terminating", "another %s is being deleted, and this one will be made once it is gone", a.key)
	case !allowed:
		refusal := fmt.Errorf("%s exists and is not this workflow's; delete it, or let the step adopt it", a.key)
		return nil, &outcome.Error{Kind: outcome.Retry, Err: refusal}
	}
	marked, _ := a.marked(live)
	// This comes first: once the apply has written the mark, no later run would adopt the object again.
	live, err := a.takeFields(ctx, live, marked)
	if err != nil {
		return nil, err
	}
	return a.send(ctx, live, marked.patch(a.id.manager, live.UID, live.Version), "adopted")
}

// takeFields leaves no other manager with a share in the fields that are about to be applied.
func (a *application) takeFields(ctx context.Context, live *kube.Object, marked *desired) (*kube.Object, error) {
	trial := marked.patch(a.id.manager, live.UID, live.Version)
	trial.DryRun = true
	result, err := a.in.client().PatchWhole(ctx, trial)
	if err != nil {
		return nil, err
	}
	managers, shared, err := soleOwnership(result, a.id.manager)
	if err != nil || !shared {
		return live, err
	}
	handover := metadataPatch(a.id.manager, a.resource, live, map[string]any{"managedFields": managers})
	return a.send(ctx, live, handover, "took over the fields of")
}

// soleOwnership takes the fields that manager applied out of all other managers' sets. A field that an earlier
// owner set to the same value would otherwise stay when the workflow drops it.
func soleOwnership(applied map[string]any, manager string) (entries []metav1.ManagedFieldsEntry, shared bool, err error) {
	entries = (&unstructured.Unstructured{Object: applied}).GetManagedFields()
	sets := make([]*fieldpath.Set, len(entries))
	ours := -1
	for i, entry := range entries {
		sets[i] = &fieldpath.Set{}
		if entry.FieldsV1 == nil {
			continue
		}
		text, _ := json.Marshal(entry.FieldsV1) // It was JSON a moment ago.
		if err := sets[i].FromJSON(bytes.NewReader(text)); err != nil {
			return nil, false, err
		}
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply {
			ours = i
		}
	}
	for i := range entries {
		if ours < 0 || i == ours || sets[i].Intersection(sets[ours]).Empty() {
			continue
		}
		shared = true
		text, err := sets[i].Difference(sets[ours]).ToJSON()
		if err != nil {
			return nil, false, err
		}
		if err := entries[i].FieldsV1.UnmarshalJSON(text); err != nil {
			return nil, false, err
		}
	}
	return entries, shared, nil
}
