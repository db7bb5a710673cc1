package ownership

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// mostEditsNamed leaves room in an event for the server's own words.
const mostEditsNamed = 4

// checkReplaceable returns nil if an update that failed calls for a new object, and else the error to report.
func (a application) checkReplaceable(ctx context.Context, live *kube.Object, stored mark.Mark, refusal error) error {
	if kube.RefusalOf(refusal) == kube.Unrelated {
		return refusal
	}
	if a.kept() || mark.Kept(live) {
		return fmt.Errorf("it is kept, so it is not recreated: %w", refusal)
	}
	if err := a.checkOwnChange(ctx, live, stored, refusal); err != nil {
		return err
	}
	fresh, _ := a.marked(nil)
	if err := a.checkCreatable(ctx, fresh.content); err != nil {
		return err
	}
	return a.checkNotFrozen(ctx, live)
}

// checkOwnChange returns nil if the manifest has changed, and would be refused even if it left others' edits alone.
func (a application) checkOwnChange(ctx context.Context, live *kube.Object, stored mark.Mark, refusal error) error {
	whole, err := a.config.Cache.Client().GetWhole(ctx, a.resource, a.key)
	if err != nil {
		return err
	}
	a.run.Secrets.AddObject(whole.Object)
	// There is no hash if someone has wiped the mark.
	rewritten := stored.Hash != "" && stored.Hash != a.hash()
	conceded, edits := compare.Concede(a.content, whole, a.manager, rewritten)
	if stored.Hash == a.hash() && !a.changesSecretValues(conceded, whole.Object) {
		return blame(edits, refusal)
	}
	if len(edits) == 0 {
		return nil
	}

	a.desired = &desired{key: a.key, resource: a.resource, content: conceded, metadata: conceded["metadata"].(map[string]any)}
	marked, _ := a.marked(live)
	trial := marked.patch(a.manager, live.UID, live.Version)
	trial.DryRun = true
	switch _, err = a.config.Cache.Patch(ctx, trial); {
	case err == nil:
		return blame(edits, refusal)
	case kube.RefusalOf(err) == kube.Unrelated:
		return err
	case err.Error() == refusal.Error():
		return nil
	}
	// Their values may just not go with the manifest's, and then the trial has shown nothing.
	fresh, _ := a.marked(nil)
	if err = a.checkCreatable(ctx, fresh.content); kube.RefusalOf(err) != kube.Unrelated {
		return blame(edits, refusal)
	}
	return err
}

// changesSecretValues covers what the hash leaves out.
func (a application) changesSecretValues(conceded, live map[string]any) bool {
	for key := range a.secretValues() {
		want, _ := value.Field(conceded, "data", key)
		have, _ := value.Field(live, "data", key)
		if value.String(want) != value.String(have) {
			return true
		}
	}
	return false
}

// blame adds to a refusal whose edits are behind it.
func blame(edits []compare.Edit, refusal error) error {
	if len(edits) == 0 {
		return refusal
	}
	var named []string
	for _, edit := range edits[:min(len(edits), mostEditsNamed)] {
		named = append(named, edit.String())
	}
	if more := len(edits) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("someone else changed %s, so it is not recreated: %w", strings.Join(named, ", "), refusal)
}

// checkCreatable tells an immutable field from a bad value, as the server validates before it finds the name taken.
func (a application) checkCreatable(ctx context.Context, content map[string]any) error {
	if err := a.config.Cache.Client().DryCreate(ctx, a.resource, content); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// checkNotFrozen keeps a delete from getting round a policy that allows no update at all.
// It tries a change to the mark, which any update of flowd's may make.
func (a application) checkNotFrozen(ctx context.Context, live *kube.Object) error {
	annotations := map[string]any{mark.Annotation: live.Annotation(mark.Annotation) + " "}
	trial := a.guarded(a.resource, live, map[string]any{"metadata": map[string]any{"annotations": annotations}})
	trial.DryRun = true
	_, err := a.config.Cache.Patch(ctx, trial)
	switch kube.RefusalOf(err) {
	case kube.Denied:
		return fmt.Errorf("every update of it is refused, so it is not recreated: %w", err)
	case kube.Invalid, kube.DeniedAsImmutable:
		return nil
	default:
		return err
	}
}
