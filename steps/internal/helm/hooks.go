package helm

import (
	"cmp"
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

func (h hook) goesOnSuccess() bool { return slices.Contains(h.policies, "hook-succeeded") }

// lasts reports whether the hook's object may hold data, and so is never replaced or deleted.
func (h hook) lasts() bool {
	kind := textAt(h.object, "kind")
	return kind == "CustomResourceDefinition" ||
		!h.goesOnSuccess() && slices.Contains([]string{"Namespace", "PersistentVolumeClaim", "PersistentVolume"}, kind)
}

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
