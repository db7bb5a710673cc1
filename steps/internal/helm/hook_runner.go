package helm

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/step"
)

// runAnnotation says for which revision and event a hook's object was made.
const runAnnotation = "flowd.dev/hook-run"

func runIn(live step.Object) string { return textAt(live, "metadata", "annotations", runAnnotation) }

// A hookRunner takes a revision through its stages. All that it knows of a hook's progress is in the hook's object.
type hookRunner struct {
	ctx     context.Context
	call    *step.Call
	release Release
	// recordUID is empty until the record is stored.
	recordUID string
	*rendering
}

func (r hookRunner) hooksOf(at stage) []hook {
	return lo.Filter(r.hooks, func(h hook, _ int) bool { return slices.Contains(h.events, r.revision.event(at)) })
}

// runOf is the value of runAnnotation. It tells a release from an earlier one of its name, and has nothing of the values.
func (r hookRunner) runOf(at stage) string {
	return fmt.Sprintf("%s %s %d %s", r.recordUID, r.release.Name, r.revision.Number, r.revision.event(at))
}

// advance moves the revision past the stages that have ended. It only reads.
func (r hookRunner) advance() error {
	if r.revision.Stage == stagePre {
		if ended, err := r.ended(stagePre); !ended {
			return err
		}
		r.revision.Stage = stageApplying
	}
	if r.revision.Stage == stageApplying {
		if len(r.hooksOf(stagePost)) > 0 && len(r.objects) > 0 && !r.call.AppliedEarlier(r.runOf(stagePost), r.objects) {
			return nil
		}
		r.revision.Stage = stagePost
	}
	if r.revision.Stage == stagePost {
		if ended, err := r.ended(stagePost); !ended {
			return err
		}
		r.revision.Stage = stageDone
	}
	return nil
}

func (r hookRunner) ended(at stage) (bool, error) {
	if missing, err := r.missingCRDs(at); err != nil || len(missing) > 0 {
		return false, err
	}
	for _, h := range r.hooksOf(at) {
		live, err := r.call.Read(r.ctx, addressOf(h.object))
		if err != nil || !r.serves(h, live, at) || r.outcomeOf(live) != succeeded {
			return false, err
		}
	}
	return true, nil
}

// missingCRDs are those that must be made before a stage's hooks.
func (r hookRunner) missingCRDs(at stage) (missing []step.Object, err error) {
	if at != stagePre || len(r.hooksOf(at)) == 0 {
		return nil, nil
	}
	for _, crd := range r.crds {
		if live, err := r.call.Read(r.ctx, addressOf(crd)); err != nil {
			return nil, err
		} else if live == nil {
			missing = append(missing, crd)
		}
	}
	return missing, nil
}

// serves reports whether a live object is the one for this run of its hook. One that may not be deleted serves for all.
func (r hookRunner) serves(h hook, live step.Object, at stage) bool {
	return live != nil && (runIn(live) == r.runOf(at) || r.stays(h, live))
}

func (r hookRunner) stays(h hook, live step.Object) bool {
	return h.lasts() || r.call.Kept(live) && !runs(live)
}

type outcome int

const (
	running outcome = iota
	succeeded
	failed
)

func runs(o step.Object) bool {
	return o["apiVersion"] == "batch/v1" && o["kind"] == "Job" || o["apiVersion"] == "v1" && o["kind"] == "Pod"
}

// outcomeOf waits for Jobs and Pods. Anything else has done its part by existing. No Job ends in a preview, which
// is to show what would follow.
func (r hookRunner) outcomeOf(live step.Object) outcome {
	complete, _ := step.ConditionTrue(live, "Complete")
	gaveUp, _ := step.ConditionTrue(live, "Failed")
	switch phase := textAt(live, "status", "phase"); {
	case !runs(live), complete, phase == "Succeeded":
		return succeeded
	case gaveUp, phase == "Failed":
		return failed
	case r.call.Previewing():
		return succeeded
	}
	return running
}

// act clears up after the stages that have ended, and goes on with the one at hand. It waits while that has hooks.
func (r hookRunner) act() error {
	at := r.revision.Stage
	for _, over := range map[stage][]stage{stageApplying: {stagePre}, stagePost: {stagePre}, stageDone: {stagePre, stagePost}}[at] {
		for _, h := range slices.Backward(r.hooksOf(over)) {
			if err := r.clearUp(h, over); err != nil {
				return fmt.Errorf("hook %s: %w", h, err)
			}
		}
	}
	if at != stagePre && at != stagePost {
		return nil
	}
	missing, err := r.missingCRDs(at)
	if len(missing) > 0 {
		_, err = r.call.Apply(r.ctx, missing, step.ApplyOptions{})
	}
	if err != nil {
		return err
	}
	for _, h := range r.hooksOf(at) {
		if err := r.run(h, at); err != nil {
			return err
		}
	}
	// The next run stores that they have ended. What this one has made starts it.
	return step.Wait("HookRunning", fmt.Sprintf("the %s hooks are ending", r.revision.event(at)))
}

const ttlField = "ttlSecondsAfterFinished"

func (r hookRunner) run(h hook, at stage) error {
	name := fmt.Sprintf("the %s hook %s", r.revision.event(at), h)
	live, err := r.call.Read(r.ctx, addressOf(h.object))
	switch {
	case err != nil, r.serves(h, live, at):
	case live != nil && runIn(live) == "":
		return step.Terminal("HookFailed", fmt.Errorf("%s exists and is not this workflow's hook; delete it, or put its name in skipHooks", name))
	case textAt(live, "metadata", "deletionTimestamp") == "":
		// This also takes back an earlier run's object that was released.
		live, err = r.create(h, at)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if !r.serves(h, live, at) {
		awaited, err := r.makeRoom(h, live)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return step.Wait("HookRunning", name+" waits for "+awaited)
	}
	switch r.outcomeOf(live) {
	case failed:
		return step.Terminal("HookFailed", fmt.Errorf("%s has failed; delete it to try again", name))
	case running:
		return step.Wait("HookRunning", name+" has not ended")
	default:
		return nil
	}
}

// create leaves an object that exists as it is. The result is nil while the step's after is false.
func (r hookRunner) create(h hook, at stage) (step.Object, error) {
	made := step.Copy(h.object).(step.Object)
	annotate(made, runAnnotation, r.runOf(at))
	// Kubernetes would delete the Job as it ends, and flowd might never learn how. It gets the field afterwards.
	if spec, ok := made["spec"].(map[string]any); ok && runs(made) {
		delete(spec, ttlField)
	}
	live, err := r.call.Apply(r.ctx, []step.Object{made}, step.ApplyOptions{Update: "never", NoPrune: true, Keep: h.lasts()})
	if err != nil {
		return nil, err
	}
	return live[0], nil
}

// makeRoom deletes the object of a hook's earlier run if it may, and says what the hook waits for.
func (r hookRunner) makeRoom(h hook, live step.Object) (awaited string, err error) {
	owned, err := r.call.ListOwned(r.ctx, addressOf(h.object))
	switch {
	case err != nil:
		return "", err
	case live == nil:
		return "the step's after", nil
	case len(owned) == 0:
		return "another release's object of that name to go", nil
	case r.call.Kept(live):
		return "someone to delete its last run's object, which is kept", nil
	case isAtWork(live) && !r.call.Previewing():
		return "its last run to end; delete that to cut it short", nil
	}
	_, err = r.call.Delete(r.ctx, owned[0])
	return "its last run's object to be deleted", err
}

// isAtWork is false of one that cannot start, as with a wrong image, since an edit may be meant to mend that.
func isAtWork(live step.Object) bool {
	pods, _ := step.Field(live, "status", "ready")
	count, _ := pods.(int64)
	isReady, _ := step.ConditionTrue(live, "Ready")
	return runs(live) && (count > 0 || isReady)
}

func (r hookRunner) clearUp(h hook, at stage) error {
	ttl, _ := step.Field(h.object, "spec", ttlField)
	deletes := h.goesOnSuccess() && !r.call.Previewing() // A preview would not show what it has deleted.
	if !deletes && (ttl == nil || !runs(h.object)) {
		return nil
	}
	live, err := r.call.Read(r.ctx, addressOf(h.object))
	switch {
	case err != nil || !r.serves(h, live, at) || r.stays(h, live):
	case deletes:
		_, err = r.call.Delete(r.ctx, live)
	default:
		_, err = r.call.Patch(r.ctx, live, map[string]any{"spec": map[string]any{ttlField: ttl}})
	}
	return err
}
