package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/gotemplate"
)

const (
	hookAnnotation = gotemplate.HookAnnotation
	// runAnnotation says for which revision and event a hook's object was made.
	runAnnotation = "flowd.dev/hook-run"
	// AllHooks, among SkipHooks, stands for every event.
	AllHooks = "all"
)

var (
	runEvents = []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade"}
	// commandEvents come only with helm test and helm rollback. To flowd, going back is an upgrade like any other.
	commandEvents = []string{"test", "test-success", "pre-rollback", "post-rollback"}
)

// A hook is an object that is made at some events, and is no part of the release.
type hook struct {
	object           step.Object
	events, policies []string
	weight           int
}

func isHook(o step.Object) bool {
	_, annotated := step.Field(o, "metadata", "annotations", hookAnnotation)
	return annotated
}

func hookOf(o step.Object) hook {
	words := func(annotation string) []string {
		return lo.Map(strings.Split(textAt(o, "metadata", "annotations", annotation), ","), func(word string, _ int) string {
			return strings.ToLower(strings.TrimSpace(word))
		})
	}
	weight, _ := strconv.Atoi(textAt(o, "metadata", "annotations", "helm.sh/hook-weight")) // As in Helm, any other text is 0.
	return hook{object: o, events: words(hookAnnotation), policies: words("helm.sh/hook-delete-policy"), weight: weight}
}

func (h hook) String() string { return step.Describe(h.object) }
func (h hook) name() string   { return textAt(h.object, "metadata", "name") }

// wanted returns the hook's events without those that the step skips.
func (r Release) wanted(h hook) []string {
	if slices.Contains(r.SkipHooks, AllHooks) || slices.Contains(r.SkipHooks, h.name()) {
		return nil
	}
	return lo.Without(h.events, r.SkipHooks...)
}

// hooksMayCome reports whether a chart may have hooks for an upgrade that an install does not show.
func (r Release) hooksMayCome(l *loaded) bool {
	return !slices.Contains(r.SkipHooks, AllHooks) &&
		(l.mentions(hookAnnotation, "Release.IsUpgrade") || l.mentions(hookAnnotation, "Release.IsInstall"))
}

// hooksToRun returns those for an install or an upgrade, in their order. It refuses any that would miss its time.
func (r Release) hooksToRun(call *step.Call, hooks []hook) (toRun []hook, err error) {
	var refused []string
	for _, h := range hooks {
		wanted := r.wanted(h)
		h.events = lo.Without(wanted, commandEvents...)
		impossible := lo.Without(h.events, runEvents...)
		if call.Key() != "" {
			impossible = h.events
		}
		switch {
		case len(impossible) > 0:
			refused = append(refused, fmt.Sprintf("%s (%s)", h, strings.Join(impossible, ", ")))
		case len(h.events) > 0:
			toRun = append(toRun, h)
		case len(wanted) > 0:
			call.Note(fmt.Sprintf("the hook %s is not run, since flowd has no event %s", h, strings.Join(wanted, " or ")))
		}
	}
	if refused != nil {
		return nil, step.Terminal("HookRefused", fmt.Errorf("the chart has hooks that flowd cannot run%s: %s; to do without them, put their events or names in skipHooks",
			lo.Ternary(call.Key() != "", " in a tick or once", ""), strings.Join(refused, ", ")))
	}
	slices.SortStableFunc(toRun, func(a, b hook) int { return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.name(), b.name())) })
	return toRun, nil
}

// A revision is one chart with one set of values, on its way through its hooks. It is zero for a chart that has none.
type revision struct {
	Number int    `json:"number"`
	Digest string `json:"digest"`
	Stage  stage  `json:"stage"`
	// Upgrades means that an earlier revision's objects were given out, and Installed that one has got to its end.
	Upgrades  bool `json:"upgrades,omitempty"`
	Installed bool `json:"installed,omitempty"`
}

type stage string

const (
	stagePre      stage = "pre"
	stageApplying stage = "applying"
	stagePost     stage = "post"
	stageDone     stage = "done"
)

func (r revision) takingUp(digest string) revision {
	if r.Number == 0 || r.Digest == digest {
		return r
	}
	return revision{
		Number: r.Number + 1, Digest: digest, Stage: stagePre,
		Upgrades: r.Upgrades || r.Stage != stagePre, Installed: r.Installed || r.Stage == stageDone,
	}
}

// event is that of stagePre or stagePost. An install that an edit overtakes still has its last hooks run.
func (r revision) event(at stage) string {
	return string(at) + lo.Ternary(at == stagePre && r.Upgrades || r.Installed, "-upgrade", "-install")
}

// A hookRunner takes a revision through its stages. All that it knows of a hook's progress is in the hook's object.
type hookRunner struct {
	ctx     context.Context
	call    *step.Call
	release Release
	*rendering
}

func (r hookRunner) hooksOf(at stage) []hook {
	return lo.Filter(r.hooks, func(h hook, _ int) bool { return slices.Contains(h.events, r.revision.event(at)) })
}

// runOf is the value of runAnnotation. It tells a subject from an earlier one of its name, and has nothing of the values.
func (r hookRunner) runOf(at stage) string {
	return fmt.Sprintf("%s %s %d %s", textAt(r.call.Self(), "metadata", "uid"), r.release.Name, r.revision.Number, r.revision.event(at))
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
		if err != nil || !r.serves(live, at) || outcomeOf(live) != succeeded {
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
func (r hookRunner) serves(live step.Object, at stage) bool {
	return live != nil && (textAt(live, "metadata", "annotations", runAnnotation) == r.runOf(at) && r.call.Made(live) || r.stays(live))
}

func (r hookRunner) stays(live step.Object) bool {
	return live["kind"] == "CustomResourceDefinition" || r.call.Kept(live) && !runs(live)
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

// outcomeOf waits for Jobs and Pods. Anything else has done its part by existing.
func outcomeOf(live step.Object) outcome {
	complete, _ := step.ConditionTrue(live, "Complete")
	gaveUp, _ := step.ConditionTrue(live, "Failed")
	switch phase := textAt(live, "status", "phase"); {
	case !runs(live), complete, phase == "Succeeded":
		return succeeded
	case gaveUp, phase == "Failed":
		return failed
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
	case err != nil, r.serves(live, at):
	case live == nil:
		made := step.Copy(h.object).(step.Object)
		annotate(made, runAnnotation, r.runOf(at))
		// Kubernetes would delete the Job as it ends, and flowd might never learn how. It gets the field afterwards.
		if spec, ok := made["spec"].(map[string]any); ok && runs(made) {
			delete(spec, ttlField)
		}
		live, err = r.call.Create(r.ctx, made)
	case !r.call.Made(live):
		return step.Terminal("HookFailed", fmt.Errorf("%s exists and is not this workflow's; delete it, or put its name in skipHooks", name))
	default:
		_, err = r.call.Delete(r.ctx, live)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case !r.serves(live, at):
		return step.Wait("HookRunning", name+" waits for its last run's object to be deleted")
	case outcomeOf(live) == failed:
		return step.Terminal("HookFailed", fmt.Errorf("%s has failed; delete it to try again", name))
	case outcomeOf(live) == running:
		return step.Wait("HookRunning", name+" has not ended")
	}
	return nil
}

func (r hookRunner) clearUp(h hook, at stage) error {
	ttl, _ := step.Field(h.object, "spec", ttlField)
	deletes := slices.Contains(h.policies, "hook-succeeded")
	if !deletes && (ttl == nil || !runs(h.object)) {
		return nil
	}
	live, err := r.call.Read(r.ctx, addressOf(h.object))
	switch {
	case err != nil || !r.serves(live, at) || r.stays(live):
	case deletes:
		_, err = r.call.Delete(r.ctx, live)
	default:
		_, err = r.call.Patch(r.ctx, live, map[string]any{"spec": map[string]any{ttlField: ttl}})
	}
	return err
}
