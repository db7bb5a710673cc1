package ownership

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// mostEditsNamed leaves room in an event for the server's own words.
const mostEditsNamed = 4

// A recreation replaces an object that the server refused to update, if the manifest's own change is the reason.
type recreation struct {
	*application
	live    *kube.Object
	stored  mark.Mark
	refusal error
}

func (r recreation) run(ctx context.Context) (*kube.Object, error) {
	if err := r.checkReplaceable(ctx); err != nil {
		return nil, err
	}
	if inside, found, err := r.in.keptWithin(ctx, r.live); found || err != nil {
		const message = "it is not recreated, since that would take %s with it, which is kept: %w"
		return nil, cmp.Or(err, fmt.Errorf(message, inside, r.refusal))
	}
	switch allowed, err := r.causes.mayRecreate(r.in, owned{Object: r.live, mark: r.stored}); {
	case err != nil:
		return nil, err
	case !allowed && r.firing != nil:
		// A firing's step has to wait, since it would not be run again once it had finished.
		return nil, outcome.Waitf(brake.Reason, "%s has to be deleted and made again, which the brake has not allowed", r.key)
	case !allowed:
		return r.live, nil
	}
	if err := r.in.delete(ctx, r.resource, r.live, "deleted to recreate"); err != nil {
		return nil, err
	}
	r.brake.done(r.live.UID)
	// If finalizers keep the old one, this conflicts, and the next run waits for it to go.
	return r.create(ctx)
}

// checkReplaceable returns nil if the refusal calls for a new object, and else the error to report.
func (r recreation) checkReplaceable(ctx context.Context) error {
	if kube.RefusalOf(r.refusal) == kube.Unrelated {
		return r.refusal
	}
	if r.kept() || mark.Kept(r.live) {
		return fmt.Errorf("it is kept, so it is not recreated: %w", r.refusal)
	}
	if err := r.checkOwnChange(ctx); err != nil {
		return err
	}
	if err := r.checkCreatable(ctx); err != nil {
		return err
	}
	return r.checkNotFrozen(ctx)
}

// checkOwnChange returns nil if the manifest has changed, and would be refused even if it left others' edits alone.
func (r recreation) checkOwnChange(ctx context.Context) error {
	whole, err := r.in.client().GetWhole(ctx, r.resource, r.key)
	if err != nil {
		return err
	}
	r.in.secrets.AddObject(whole.Object)
	// There is no hash if someone has wiped the mark.
	rewritten := r.stored.Hash != "" && r.stored.Hash != r.hash()
	conceded, edits := compare.Concede(r.overwrite().fitted(r.live).content, whole, r.id.manager, rewritten)
	if r.stored.Hash == r.hash() && !r.changesSecretValues(conceded, whole.Object) {
		return blame(edits, r.refusal)
	}
	if len(edits) == 0 {
		return nil
	}

	// The trial is the manifest with the others' edits in it.
	trial := *r.application
	if trial.desired, err = newDesired(conceded, r.resource, r.key); err != nil {
		return err
	}
	r.application = &trial
	marked := r.marked(r.live)
	switch _, err = r.in.dryRun(ctx, marked.patch(r.id.manager, r.live.UID, r.live.Version)); {
	case err == nil:
		return blame(edits, r.refusal)
	case kube.RefusalOf(err) == kube.Unrelated:
		return err
	case err.Error() == r.refusal.Error():
		return nil
	}
	// The others' values may simply be invalid together with the manifest's, and then the trial has shown nothing.
	if err = r.checkCreatable(ctx); kube.RefusalOf(err) != kube.Unrelated {
		return blame(edits, r.refusal)
	}
	return err
}

// changesSecretValues compares a Secret's values, which the hash in the mark leaves out.
func (r recreation) changesSecretValues(conceded, live map[string]any) bool {
	for key := range r.secretValues() {
		if want, sent := value.Field(conceded, "data", key); sent && value.String(want) != value.String(live, "data", key) {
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
func (r recreation) checkCreatable(ctx context.Context) error {
	fresh := r.marked(nil)
	if err := r.in.client().DryCreate(ctx, r.resource, fresh.content); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// checkNotFrozen keeps a delete from getting round a policy that allows no update at all.
// It tries a change to the mark, which any update of flowd's may make.
func (r recreation) checkNotFrozen(ctx context.Context) error {
	change := map[string]any{"annotations": map[string]any{mark.Annotation: r.live.Annotation(mark.Annotation) + " "}}
	switch _, err := r.in.dryRun(ctx, metadataPatch(r.id.manager, r.resource, r.live, change)); kube.RefusalOf(err) {
	case kube.Denied:
		return fmt.Errorf("every update of it is refused, so it is not recreated: %w", err)
	case kube.Invalid, kube.DeniedAsImmutable:
		return nil
	default:
		return err
	}
}
