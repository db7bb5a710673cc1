package helm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/gotemplate"
)

// A Release is a chart with all that one use of it gives.
type Release struct {
	Source Source
	// Version, unless it is empty, is the one that the chart must have.
	Version         string
	Name, Namespace string
	// InSelf means that the namespace is the subject's, which objects get without saying so.
	InSelf bool
	Values map[string]any
	// CRDs is "create", "update" or "skip".
	CRDs      string
	SkipHooks []string
	// Fetch gets a schema that a $ref names.
	Fetch func(url string) (string, error)
}

// CheckName refuses a name that Helm would not give a release.
func CheckName(name string) error {
	if chartutil.ValidateReleaseName(name) != nil {
		return fmt.Errorf("release %q must be at most 53 lower-case letters, digits, dashes and dots, and begin and end with a letter or a digit", name)
	}
	return nil
}

// A rendering is what a chart gives.
type rendering struct {
	crds, objects []step.Object
	hooks         []hook
	// digest is of the chart and its values, and revision is the record's once it has taken that up.
	digest       string
	revision     revision
	draws        *gotemplate.Draws
	hooksMayCome bool
	// ownSeen are the subject's objects that the chart has looked up, or whose API it has asked for.
	ownSeen []step.Object
}

func (r *rendering) withHooks() []step.Object {
	return slices.Concat(r.objects, lo.Map(r.hooks, func(h hook, _ int) step.Object { return h.object }))
}

// A chartError comes from the chart or its values, and not from the run.
type chartError struct{ error }

// renderHiding renders the chart as if some objects did not exist.
func (r Release) renderHiding(ctx context.Context, call *step.Call, stored record, hidden []step.Object) (*rendering, error) {
	guard := gotemplate.NewGuard(ctx, call)
	seen := &cluster{ctx: ctx, call: call, guard: guard, hidden: hidden, missed: map[string]bool{}, secrets: map[string]bool{}}
	result := &rendering{draws: &gotemplate.Draws{Kept: map[string]gotemplate.Draw{}, Now: call.Now()}}
	maps.Copy(result.draws.Kept, stored.Draws)
	guard.Draws, guard.Asked = result.draws, seen.asked
	err := guard.Do(func() error { return r.renderInto(result, seen, stored.Revision) })
	if err != nil && !guard.Stopped() {
		// A chart may fail for want of an API, and must be tried again when that arrives.
		err = cmp.Or(seen.confirmMissed(), step.Terminal("", chartError{err}))
	}
	if err != nil {
		return nil, err
	}
	result.ownSeen = lo.UniqBy(seen.own, uidOf)
	return result, seen.confirmMissed()
}

func (r Release) renderInto(result *rendering, seen *cluster, last revision) error {
	l, err := r.Source.load(seen.guard, r.Version)
	if err != nil {
		return err
	}
	values := asHelmReads(r.Values).(map[string]any)
	valuesText, err := step.ToJSON(values)
	if err != nil {
		return fmt.Errorf("values: %w", err)
	}
	result.digest = l.digest(valuesText)
	result.revision = last.takingUp(result.digest)
	result.hooksMayCome = r.hooksMayCome(l)

	var capabilities *common.Capabilities
	if l.Metadata.KubeVersion != "" || l.mentions("Capabilities") || strings.Contains(valuesText, "Capabilities") {
		capabilities, err = seen.capabilities()
		seen.guard.Stop(err)
		if wanted, version := l.Metadata.KubeVersion, capabilities.KubeVersion.String(); wanted != "" && !chartutil.IsCompatibleRange(wanted, version) {
			return fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, version)
		}
	}
	top, err := l.resolve(values, common.ReleaseOptions{
		Name: r.Name, Namespace: r.Namespace,
		Revision: max(1, result.revision.Number), IsUpgrade: result.revision.Upgrades, IsInstall: !result.revision.Upgrades,
	}, capabilities)
	if err != nil {
		return err
	}
	if err := (schemaChecker{seen.guard, r.Fetch}).check(l.Chart, top["Values"].(common.Values)); err != nil {
		return err
	}
	texts, err := l.execute(seen, top)
	if err != nil {
		return err
	}
	if len(seen.groupsFound) > 0 && l.mentions(crdAddress.Kind) {
		seen.noteOwnCRDs()
	}
	if result.crds, err = l.crds(r.CRDs); err != nil {
		return err
	}
	objects, err := l.objectsIn(texts)
	if err != nil {
		return err
	}
	isPublic := func(text string) bool {
		return strings.Contains(r.Name+" "+r.Namespace+" "+valuesText, text) || l.mentions(text)
	}
	for _, o := range objects {
		if r.place(o); isHook(o) {
			result.hooks = append(result.hooks, hookOf(o))
		} else {
			result.objects = append(result.objects, o)
		}
		if err := seen.checkExposure(o, isPublic); err != nil {
			return err
		}
	}
	return nil
}

// place gives an object the release's namespace, unless it has or will get one. An apply drops that of a cluster-scoped kind.
func (r Release) place(o step.Object) {
	if !r.InSelf && textAt(o, "metadata", "namespace") == "" {
		o["metadata"].(map[string]any)["namespace"] = r.Namespace
	}
}

// templatesOf returns those that Helm's engine takes, by the names that it gives them.
func templatesOf(c *chart.Chart) map[string]*common.File {
	templates := map[string]*common.File{}
	for _, file := range c.Templates {
		if c.Metadata.Type != "library" || isPartial(file.Name) {
			templates[path.Join(c.ChartFullPath(), file.Name)] = file
		}
	}
	return templates
}

func isPartial(name string) bool { return strings.HasPrefix(path.Base(name), "_") }
func isNotes(name string) bool   { return strings.HasSuffix(name, "NOTES.txt") }

// execute returns the text of each template.
func (l *loaded) execute(seen *cluster, top common.Values) (texts map[string]string, err error) {
	eachChart(l.Chart, nil, func(c *chart.Chart, _ []string) {
		templates := templatesOf(c)
		// The aliases of a subchart share its list.
		c.Templates = nil
		for _, name := range slices.Sorted(maps.Keys(templates)) {
			source, mistake := l.guard.Rewrite(name, string(templates[name].Data))
			c.Templates, err = append(c.Templates, &common.File{Name: templates[name].Name, Data: []byte(source)}), cmp.Or(err, mistake)
		}
	})
	if err != nil {
		return nil, err
	}
	functions := l.guard.Functions()
	functions["lookup"] = seen.lookup
	return engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(seen.ctx, l.Chart, top)
}

// objectsIn returns them in Helm's order of installing. Helm's own sorter would drop a hook that it does not know.
func (l *loaded) objectsIn(texts map[string]string) (objects []step.Object, err error) {
	bytes := 0
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		bytes += len(texts[name])
		if err := gotemplate.CheckOutput(bytes); err != nil {
			return nil, err
		}
		if isNotes(name) {
			continue
		}
		found, err := l.documents("what "+name+" renders", asHelmSplits(texts[name]))
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	rank := func(o step.Object) uint { return uint(slices.Index(releaseutil.InstallOrder, textAt(o, "kind"))) } // Others come last.
	slices.SortStableFunc(objects, func(a, b step.Object) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(textAt(a, "kind"), textAt(b, "kind")))
	})
	return objects, nil
}

// asHelmSplits has a text read as Helm reads it: "---" needs no space after it, and a document loses the indent of its
// first line, and ends with a line break.
func asHelmSplits(text string) string {
	var split strings.Builder
	begun := false
	for line := range strings.Lines(text) {
		if rest, separates := strings.CutPrefix(line, "---"); separates && strings.TrimSpace(rest) == "" {
			begun = false
		} else if separates {
			line = "---\n" + strings.TrimLeft(rest, " \t")
			begun = true
		} else if !begun {
			line, begun = strings.TrimLeft(line, " \t"), strings.TrimSpace(line) != ""
		}
		split.WriteString(strings.TrimSuffix(line, "\n") + "\n")
	}
	return split.String()
}

func (l *loaded) documents(name, text string) ([]step.Object, error) {
	l.guard.ChargeParsing(text)
	objects, err := step.Documents(name, text)
	l.guard.Charge(0, l.guard.Weigh(objects))
	return objects, err
}

// crds returns the objects in the folders named crds. Helm never deletes those, and leaves alone one that exists.
func (l *loaded) crds(policy string) (objects []step.Object, err error) {
	annotation := map[string]string{"create": "flowd.dev/create-only", "update": "flowd.dev/keep"}[policy]
	if annotation == "" {
		return nil, nil
	}
	seen := map[string]bool{}
	for _, crd := range l.CRDObjects() {
		found, err := l.documents(crd.Filename, string(crd.File.Data))
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			// Several subcharts, or the aliases of one, may bring the same.
			if name := step.Describe(o); !seen[name] {
				annotate(o, annotation, "true")
				objects, seen[name] = append(objects, o), true
			}
		}
	}
	return objects, nil
}

func annotate(o step.Object, name, text string) {
	metadata := o["metadata"].(map[string]any)
	if metadata["annotations"] == nil {
		metadata["annotations"] = map[string]any{}
	}
	metadata["annotations"].(map[string]any)[name] = text
}
