package helm

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/gotemplate"
)

// MayNeed declares what any chart may need: to apply its record, whose rights cover reading it.
func (r Release) MayNeed(n *step.Needs) {
	n.Apply(r.recordSecret(record{}), step.ApplyOptions{})
}

// Needs declares what this chart may need and give, with any values that fit those which are known. An empty
// Namespace means the subject's.
func (r Release) Needs(n *step.Needs) {
	guard := gotemplate.NewGuard(context.Background(), noRun{})
	err := guard.Do(func() error {
		l, err := r.Source.load(guard, lo.Ternary(step.Known(r.Version), r.Version, ""))
		if err != nil {
			return err
		}
		return (&study{Release: r, chart: l, needs: n}).declare()
	})
	if err != nil {
		n.Mistake(err)
	}
}

// noRun lets a guard work outside a run, to its own limits.
type noRun struct{}

func (noRun) Spend(time.Duration) error  { return nil }
func (noRun) Reserve(int) error          { return nil }
func (noRun) Conceal(_, _ any)           {}
func (noRun) ConcealKeys(map[string]any) {}
func (noRun) ConcealSeams(string, []int) {}

// ownNamespace stands in a sketch for the release's namespace.
const ownNamespace = "flowd-release-namespace"

// A study reads a chart's templates without running them.
type study struct {
	Release
	chart *loaded
	needs *step.Needs
	// values have the chart's defaults in place of what is not known. With changed set, no value is known.
	values         map[string]any
	changed, draws bool
}

// changesValues matches what may give .Values another meaning.
var changesValues = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(set|unset|(mustM|m)erge\w*) [$.\w]*\.Values\b|"Values"`)
})

func (s *study) declare() error {
	s.forgetUnknownConditions(s.chart.Chart, nil)
	top, err := s.chart.resolve(asHelmReads(knownPart(s.Values)).(map[string]any), common.ReleaseOptions{}, nil)
	if err != nil {
		return err
	}
	s.values = top["Values"].(common.Values)
	sources := map[string]string{}
	eachChart(s.chart.Chart, nil, func(c *chart.Chart, _ []string) {
		for name, file := range templatesOf(c) {
			sources[name], s.changed = string(file.Data), s.changed || changesValues().Match(file.Data)
		}
	})
	if err := gotemplate.CheckSyntax(sources); err != nil {
		return err
	}
	objects, err := s.chart.crds(s.CRDs)
	if err != nil {
		return err
	}
	hasHooks := s.hooksMayCome(s.chart)
	for _, o := range s.sketch(sources) {
		o["metadata"].(map[string]any)["namespace"] = s.namespace(textAt(o, "metadata", "namespace"))
		if isHook(o) && len(lo.Without(hookOf(o).events, commandEvents...)) == 0 {
			continue
		}
		if isHook(o) && len(s.wanted(hookOf(o))) > 0 {
			hasHooks = true
			s.needs.Apply(o, step.ApplyOptions{})
			s.needs.Delete(addressOf(o))
		}
		// Values may decide whether an object is a hook.
		objects = append(objects, o)
	}
	if hasHooks || s.draws {
		s.MayNeed(s.needs)
	}
	s.needs.Output(lo.ToAnySlice(objects))
	return nil
}

func (s *study) sketch(sources map[string]string) (objects []step.Object) {
	sketch := gotemplate.Sketch{Sources: sources, Called: s.called}.Parsed()
	eachChart(s.chart.Chart, nil, func(c *chart.Chart, at []string) {
		sketch.Field = func(path []string) (any, bool) { return s.field(at, path) }
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(templatesOf(c))), isPartial)
		notes, manifests := lo.FilterReject(names, func(name string, _ int) bool { return isNotes(name) })
		sketch.Objects(notes...)
		objects = append(objects, sketch.Objects(manifests...)...)
	})
	return objects
}

func (s *study) namespace(sketched string) string {
	switch {
	case sketched == "" || sketched == ownNamespace:
		return s.Namespace
	case strings.Contains(sketched, ownNamespace):
		return step.Unknown
	}
	return sketched
}

func (s *study) called(function string, args [][]string) {
	if s.draws = s.draws || (gotemplate.Sketch{}).Draws(function); function != "lookup" || len(args) != 4 {
		return
	}
	for _, at := range lo.CrossJoin4(args[0], args[1], args[2], args[3]) {
		if at.A != "" && at.B != "" {
			s.needs.Read(step.Address{APIVersion: at.A, Kind: at.B, Namespace: s.namespace(at.C), AllNamespaces: at.C == "", Name: strings.ReplaceAll(at.D, ownNamespace, step.Unknown)})
		}
	}
}

// field takes any path through Values or Release for one in the context of the chart at hand, as .context.Values.x is.
func (s *study) field(chartAt, path []string) (_ any, known bool) {
	if slices.Equal(path[max(0, len(path)-2):], []string{"Release", "Namespace"}) {
		return ownNamespace, true
	}
	start := slices.Index(path, "Values")
	if start < 0 || s.changed || slices.Contains(path, "Subcharts") {
		return nil, false
	}
	path = path[start+1:]
	// A global may come from any chart above.
	for above := range len(chartAt) + 1 {
		if (above == len(chartAt) || len(path) == 0 || path[0] == "global") && !s.isKnown(slices.Concat(chartAt[:above], path)) {
			return nil, false
		}
	}
	found, _ := step.Field(s.values, slices.Concat(chartAt, path)...)
	return found, true
}

// isKnown reports whether the step's values are sure to give a path one value, or to leave it to the chart.
func (s *study) isKnown(path []string) bool {
	var at any = s.Values
	for _, key := range path {
		entries, isMap := at.(map[string]any)
		if !isMap {
			break
		}
		var given bool
		if at, given = entries[key]; !given {
			return entries[step.Unknown] == nil
		}
	}
	return step.Known(at)
}

// forgetUnknownConditions switches on each subchart that only a run could switch off.
func (s *study) forgetUnknownConditions(c *chart.Chart, at []string) {
	for _, dependency := range c.Metadata.Dependencies {
		paths := lo.Map(dependency.Tags, func(tag string, _ int) []string { return []string{"tags", tag} })
		for _, condition := range lo.Compact(strings.Split(strings.TrimSpace(dependency.Condition), ",")) {
			paths = append(paths, slices.Concat(at, strings.Split(condition, ".")))
		}
		// Below the top, an alias or a global may lead to the same value by another path.
		if !lo.EveryBy(paths, s.isKnown) || len(at) > 0 && !step.Known(s.Values) {
			dependency.Condition, dependency.Tags = "", nil
		}
	}
	for _, sub := range c.Dependencies() {
		s.forgetUnknownConditions(sub, append(slices.Clip(at), sub.Name()))
	}
}

func knownPart(values map[string]any) map[string]any {
	known := map[string]any{}
	for key, v := range values {
		if entries, isMap := v.(map[string]any); isMap {
			known[key] = knownPart(entries)
		} else if step.Known(v) {
			known[key] = v
		}
	}
	return known
}
