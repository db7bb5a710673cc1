// Package rights works out, with no cluster, the least RBAC that a workflow needs. It knows what the engine requests
// for each call that a step declares, and no particular step.
package rights

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/schema"
)

// Options are what is known beyond the workflow itself.
type Options struct {
	// CRDs describe custom kinds, beside the workflow's own.
	CRDs []map[string]any
	// Kinds add to those that the workflow lists in KindsAnnotation.
	Kinds []kubeschema.GroupKind
	// Account is the name of the ServiceAccount that the workflow will act as.
	Account string
	// InstallsCRDs means that the workflow runs from its file, and so installs its own CRDs.
	InstallsCRDs bool
	// Standalone adds what flowd itself needs to run the file, with the workflow's namespace as its state namespace.
	Standalone bool
}

// Rights are what a workflow's identity needs.
type Rights struct {
	// Notes say what was guessed or could not be known, by position.
	Notes  []*schema.Diagnostic
	name   string
	grants map[grant]bool
}

// A grant is one verb. Without a namespace it holds in all, and without a name for all objects.
type grant struct{ namespace, group, resource, name, url, verb string }

// ownNamespace is the namespace of a subject that may be in any.
const ownNamespace = partial.Unknown + " namespace of self"

// An analysis gathers the rights of one workflow.
type analysis struct {
	program *program.Program
	account string
	// listedKinds are those that a computed kind may be, and plurals are for kinds that have no CRD at hand.
	listedKinds []kubeschema.GroupKind
	plurals     map[kubeschema.GroupKind]string
	catalog     *kinds.Catalog
	grants      map[grant]bool
	notes       schema.Problems
	// guessed are the kinds for which a note already says that they were guessed.
	guessed map[kubeschema.GroupKind]bool
	// firstApply is the position of the first step that applies, in the runs at hand.
	firstApply int
	// probed are the namespaces in which flowd may place an orphan probe.
	probed []string
	// visits counts the steps that have been looked at.
	visits int
}

// Of works out the rights of a program that was compiled from this document.
func Of(p *program.Program, document *schema.Workflow, options Options) (*Rights, error) {
	a := &analysis{
		program: p, account: options.Account, catalog: kinds.NewCatalog(slices.Concat(options.CRDs, p.CRDs)),
		grants: map[grant]bool{}, guessed: map[kubeschema.GroupKind]bool{}, plurals: map[kubeschema.GroupKind]string{},
	}
	if err := a.readAnnotations(document); err != nil {
		return nil, err
	}
	a.listedKinds = append(a.listedKinds, options.Kinds...)

	subjects := a.watches()
	for _, self := range subjects {
		a.runsOf(self, true)
	}
	if len(subjects) == 0 || slices.ContainsFunc(p.Watches, func(w program.Watch) bool { return w.Coalesce }) {
		a.runsOf(place{}, len(subjects) == 0)
	}
	for _, hook := range p.Webhooks {
		a.allow(place{kube.Secrets, p.Namespace, hook.Secret}, "list", "watch")
	}
	for _, crd := range p.CRDs {
		if options.InstallsCRDs || p.API.Makes(crd) {
			a.allow(place{kube.CRDs, "", partial.Text(crd, "metadata", "name")}, "list", "watch", "create", "patch")
			// flowd checks an edit of the CRD against the stored objects.
			a.allow(place{Resource: kinds.ReadCRD(crd).Resource("")}, "list", "watch")
		}
	}
	if options.Standalone {
		a.allowFlowdItself(p.Namespace, len(subjects) > 0)
	}
	// Neither part can hold a colon, so no two workflows share a name.
	return &Rights{Notes: a.notes.Sorted(), name: "flowd:" + p.Namespace + ":" + p.Name, grants: a.grants}, nil
}

// watches allows the triggers, and what the engine does to any subject.
func (a *analysis) watches() (subjects []place) {
	for _, watch := range a.program.Watches {
		kind := kubeschema.FromAPIVersionAndKind(watch.APIVersion, watch.Kind)
		self := place{Resource: a.resource(kind, watch.Written.Kind.Span())}
		if self.Namespaced {
			self.namespace = cmp.Or(watch.Namespace, ownNamespace)
		}
		a.allow(self, "list", "watch")
		if watch.Coalesce {
			continue
		}
		subjects = append(subjects, self)
		// A live read confirms that a subject has left.
		a.allow(self, "get")
		// flowd patches the subject to add its finalizers, and the annotation that says it has once memory.
		if len(a.program.Teardown)+len(a.program.Finalizers)+len(a.program.Onces) > 0 {
			a.allow(self, "patch")
		}
		if a.program.ReadyOf(watch.APIVersion, watch.Kind) != nil {
			a.allow(self.status(), "patch")
		}
		events := place{kube.Events, self.namespace, ""}
		if !self.Namespaced {
			events.namespace = metav1.NamespaceDefault
		}
		a.allow(events, "get", "create", "patch")
	}
	return subjects
}

// allowFlowdItself allows the requests that flowd makes under its own identity, whichever one the workflow has.
func (a *analysis) allowFlowdItself(stateNamespace string, hasSubjects bool) {
	state := place{kube.Secrets, stateNamespace, ""}
	a.allow(state, "get", "list", "watch", "create", "patch")
	if a.program.Durable {
		a.allow(state, "delete")
	}
	a.allow(place{kube.Leases, stateNamespace, ""}, "get", "list", "watch", "create", "patch", "delete")
	for _, namespace := range a.probed {
		a.allow(place{kube.Leases, cmp.Or(namespace, stateNamespace), ""}, "get", "create", "patch", "delete")
	}
	// What goes wrong outside any subject's run is an event on the workflow.
	a.allow(place{kube.Events, a.program.Namespace, ""}, "get", "create", "patch")
	if name := a.program.ServiceAccount; name != "" {
		a.allow(place{kube.ServiceAccounts, a.program.Namespace, name}, "list", "watch", "impersonate")
	}
	if hasSubjects {
		a.allow(place{kube.Namespaces, "", ""}, "list", "watch")
	}
}

// resource says how a kind is served, and notes a guess where the kind is first met.
func (a *analysis) resource(kind kubeschema.GroupVersionKind, at schema.Span) kube.Resource {
	resource, known := a.catalog.Find(kind.GroupKind())
	resource.GroupVersionKind = kind
	switch plural := a.plurals[kind.GroupKind()]; {
	case known:
	case plural != "":
		resource.Plural = plural
	case !a.guessed[kind.GroupKind()]:
		a.guessed[kind.GroupKind()] = true
		a.notes.Add(at, "guessed the plural %q and the scope of %s", resource.Plural, kind.GroupKind()).Hint = "give its CRD with --crds"
	}
	return resource
}

// A place is some objects of a resource. A namespace or name that is empty or unknown means all. As self, it stands for
// the subjects of one watch or, with no kind, for a run that has none.
type place struct {
	kube.Resource
	namespace, name string
}

func (p place) sub(subresource string) place {
	p.Plural += "/" + subresource
	return p
}

func (p place) status() place {
	if p.HasStatus {
		return p.sub("status")
	}
	return p
}

func (p place) unnamed() place {
	p.name = ""
	return p
}

func (a *analysis) allow(p place, verbs ...string) {
	g := grant{group: p.Group, resource: p.Plural}
	if p.Namespaced && !partial.IsUnknown(p.namespace) {
		g.namespace = p.namespace
	}
	if !partial.IsUnknown(p.name) {
		g.name = p.name
	}
	for _, g.verb = range verbs {
		a.grants[g] = true
	}
}

// The annotations by which a workflow says what its text does not show.
const (
	// KindsAnnotation lists the kinds that a computed kind may turn out to be.
	KindsAnnotation = "flowd.dev/kinds"
	// PluralsAnnotation lists KIND.GROUP=PLURAL, for kinds whose CRDs are not at hand.
	PluralsAnnotation = "flowd.dev/plurals"
)

var kindWithGroup = lazyregexp.New(`^[A-Z][A-Za-z0-9]*(\.[a-z0-9][a-z0-9-]*)*$`)

// ParseKind reads KIND.GROUP, or the KIND alone for the core group.
func ParseKind(text string) (kubeschema.GroupKind, error) {
	if !kindWithGroup.MatchString(text) {
		return kubeschema.GroupKind{}, fmt.Errorf("%q is not a kind with its group, such as Job.batch or ConfigMap", text)
	}
	return kubeschema.ParseGroupKind(text), nil
}

func (a *analysis) readAnnotations(workflow *schema.Workflow) error {
	var problems schema.Problems
	each := func(annotation string, read func(entry string) error) {
		for _, entry := range strings.Fields(strings.ReplaceAll(workflow.Metadata.Annotations[annotation], ",", " ")) {
			if err := read(entry); err != nil {
				problems.Add(workflow.Metadata.Node.Get("annotations").Get(annotation).Span(), "%s: %v", annotation, err)
			}
		}
	}
	each(KindsAnnotation, func(entry string) error {
		kind, err := ParseKind(entry)
		a.listedKinds = append(a.listedKinds, kind)
		return err
	})
	each(PluralsAnnotation, func(entry string) error {
		written, plural, _ := strings.Cut(entry, "=")
		if len(validation.IsDNS1035Label(plural)) > 0 {
			return fmt.Errorf("%q is not like Mouse.example.com=mice", entry)
		}
		kind, err := ParseKind(written)
		a.plurals[kind] = plural
		return err
	})
	return problems.Err()
}
