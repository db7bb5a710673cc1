package preview

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/tools/overlay"
)

// clusterAnnotation marks an object of another cluster in JSON, which has no comments.
const clusterAnnotation = "flowd.dev/rendered-for"

// Offline previews on objects from files, and sends no request but for what steps fetch once for all subjects.
func Offline(ctx context.Context, options Options, files overlay.Files) (*Result, error) {
	files.ImplyNamespaces = true
	for _, p := range options.Programs {
		for _, crd := range p.CRDs {
			files.CRDs = append(files.CRDs, objectfile.Of(crd, "workflow "+p.Name))
		}
		for _, watch := range p.Watches {
			// An implied namespace has no labels, and must not become a subject.
			files.ImplyNamespaces = files.ImplyNamespaces &&
				(watch.APIVersion != "v1" || watch.Kind != kube.Namespaces.Kind || watch.Coalesce)
		}
	}
	home, dropped, err := overlay.Offline(files, options.Now)
	if err != nil {
		return nil, err
	}
	crds := slices.DeleteFunc(slices.Concat(files.Objects, files.CRDs), func(d objectfile.Document) bool { return !d.IsCRD() })
	p := &preview{Options: options, offline: true, home: &site{Cluster: home}, newRemote: func(host string) *overlay.Cluster {
		remote, _, _ := overlay.Offline(overlay.Files{Cluster: host, CRDs: crds}, options.Now) // They have just been checked.
		return remote
	}}
	result, err := p.run(ctx, &rest.Config{Host: "http://files.invalid", Dial: refuseToDial}, dialer.Anywhere)
	if err != nil {
		return nil, err
	}
	result.applied, result.remarks = p.applied(), append(dropped, p.remarks(result)...)
	// Installing the workflow's own CRDs is no part of a reconcile.
	result.changes = slices.DeleteFunc(result.changes, func(c change) bool { return c.Applied != nil && overlay.IsCRD(c.Applied) })
	return result, nil
}

func (p *preview) remarks(result *Result) (remarks []string) {
	var guessed []string
	for _, s := range p.sites() {
		for _, resource := range s.Guessed() {
			if resource.Namespaced {
				guessed = append(guessed, resource.GroupKind().String())
			}
		}
	}
	if slices.Sort(guessed); len(guessed) > 0 {
		remarks = append(remarks, "taken to be namespaced and to have no defaults, for want of --crds: "+
			strings.Join(slices.Compact(guessed), ", "))
	}
	for _, w := range p.Programs {
		switch {
		case w.Suspend:
			remarks = append(remarks, "workflow "+w.Name+" is suspended")
		case w.HasSubjects() && !result.hasSubjects[w.FullName()]:
			remarks = append(remarks, "none of the objects is a subject of workflow "+w.Name)
		case p.Webhook == nil && slices.ContainsFunc(w.Crons, func(cron *program.Cron) bool { return cron.OnDelivery }):
			remarks = append(remarks, "the webhooks of workflow "+w.Name+" are not run; --webhook gives each one delivery")
			if p.Ticks || !hasTimers(w) {
				break
			}
			fallthrough
		case hasTimers(w) && !p.Ticks:
			remarks = append(remarks, "the timers of workflow "+w.Name+" are not run; --tick gives each one tick")
		}
	}
	return remarks
}

func hasTimers(p *program.Program) bool {
	return slices.ContainsFunc(p.Crons, func(cron *program.Cron) bool { return !cron.OnDelivery })
}

// An attempt is an object that a step asked to have applied.
type attempt struct {
	content  plugin.Object
	initial  []string
	workflow string
	subject  kube.Key
	remote   bool
}

func (w *recordingHost) note(initial []string, objects ...plugin.Object) {
	if i := w.interceptor; i.offline {
		for _, o := range objects {
			i.attempts = append(i.attempts, attempt{o, initial, i.workflow, kube.KeyOf(w.Self()), w.remote})
		}
	}
}

// An applied object is as it was sent, without the signs of ownership.
type applied struct {
	content plugin.Object
	cluster string
	mark    mark.Mark
}

// applied returns the attempts whose objects exist at the end, whether or not they needed a write. The marks on the
// objects say which those are.
func (p *preview) applied() []applied {
	type place struct {
		*site
		kube.Key
	}
	standing := map[place]applied{}
	sites := p.sites()
	for _, a := range p.attempts {
		key, candidates := kube.KeyOf(a.content), sites[:1]
		if a.remote {
			candidates = sites[1:]
		}
		for _, s := range candidates {
			live, resource := s.Find(kube.KindOf(a.content), cmp.Or(key.Namespace, a.subject.Namespace), key.Name)
			if live == nil || live.Terminating() {
				continue
			}
			content, m, ok := ownership.LastApplied(a.content, a.initial, live, resource)
			if ok && m.Workflow == a.workflow && m.Subject.Key() == a.subject {
				standing[place{s, live.Key}] = applied{content, s.name, m}
			}
		}
	}
	return slices.SortedFunc(maps.Values(standing), func(a, b applied) int {
		return cmp.Or(
			cmp.Compare(a.mark.Workflow, b.mark.Workflow), a.mark.Subject.Key().CompareByKind(b.mark.Subject.Key()),
			slices.Compare(a.mark.Order[:], b.mark.Order[:]), cmp.Compare(a.cluster, b.cluster), a.mark.Object.CompareByKind(b.mark.Object),
		)
	})
}

// WriteYAML writes a document for each object that would be applied.
func (r *Result) WriteYAML(out io.Writer) error {
	for n, a := range r.applied {
		text, err := value.ToYAML(a.content)
		if err != nil {
			return err
		}
		if a.cluster != "" {
			text = "# In " + a.cluster + "\n" + text
		}
		if n > 0 {
			text = "---\n" + text
		}
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
	}
	return nil
}

// WriteJSON writes them as one List.
func (r *Result) WriteJSON(out io.Writer) error {
	items := make([]any, len(r.applied))
	for n, a := range r.applied {
		if items[n] = a.content; a.cluster != "" {
			annotations := map[string]any{clusterAnnotation: a.cluster}
			items[n] = value.Merge(a.content, map[string]any{"metadata": map[string]any{"annotations": annotations}})
		}
	}
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": value.Plain(items)}
	if err := value.WriteJSON(out, list, "  "); err != nil {
		return fmt.Errorf("write JSON: %w", err)
	}
	return nil
}
