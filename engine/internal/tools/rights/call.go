package rights

import (
	"cmp"
	"slices"

	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/schema"
)

const addByHand = "add its rights by hand"

// A call is one call that a step has declared. Its methods allow the requests that package ownership makes for it.
type call struct {
	walk
	plugin.Need
	at schema.Span
}

func (c call) allowAll() {
	if c.Kind == "" {
		if c.self.Kind != "" {
			c.allowAt(c.self.place())
		} else if c.Action == plugin.Emit {
			c.allow(place{kube.Events, c.program.Namespace, ""}, "get", "create")
		}
		return
	}
	for _, kind := range c.kinds(c.APIVersion, c.Kind) {
		p := place{c.resource(kind, c.at), cmp.Or(c.Namespace, c.self.namespace), c.Name}
		if _, known := c.catalog.Find(kind.GroupKind()); !known && p.namespace == "" {
			// The scope is a guess, and a call with no namespace can only work on a cluster-scoped kind.
			p.resource.Namespaced = false
		}
		switch {
		case c.AllNamespaces || !p.resource.Namespaced:
			p.namespace = ""
		case p.namespace == "":
			continue // The call fails before any request.
		case partial.IsUnknown(p.namespace) && c.self.namespace != ownNamespace:
			c.notes.Add(c.at, "the namespace of this %s is computed at run time, so its rights hold in all namespaces", kind.Kind)
		}
		if kind.GroupKind() == kube.Secrets.GroupKind() && partial.IsUnknown(p.name) && c.Action != plugin.Apply {
			c.notes.Add(c.at, "the name of this Secret is computed at run time, so every Secret in %s may be read",
				describeNamespace(p.namespace))
		}
		c.allowAt(p)
	}
}

func describeNamespace(namespace string) string {
	if namespace == "" || partial.IsUnknown(namespace) {
		return "the cluster"
	}
	return "namespace " + namespace
}

// kinds returns those that an apiVersion and a kind may name. If one is computed, those are the kinds that the author
// has listed, and never all kinds.
func (c call) kinds(apiVersion, kind string) (kinds []kubeschema.GroupVersionKind) {
	written := kubeschema.FromAPIVersionAndKind(apiVersion, kind)
	if !partial.IsUnknown(apiVersion + kind) {
		return append(kinds, written)
	}
	for _, listed := range c.hints.kinds {
		if (partial.IsUnknown(apiVersion) || listed.Group == written.Group) && (partial.IsUnknown(kind) || listed.Kind == kind) {
			kinds = append(kinds, listed.WithVersion(""))
		}
	}
	if len(kinds) == 0 {
		what := "kind"
		if !partial.IsUnknown(kind) {
			what = "apiVersion of this " + kind
		}
		c.notes.Add(c.at, "the %s is computed at run time, so its rights are missing", what).Hint =
			"list what it may be with --kind, or in the annotation " + KindsAnnotation
	}
	return kinds
}

func (c call) allowAt(p place) {
	if c.Action != plugin.Apply && c.Action != plugin.Create {
		// A read by name is a watch of that name, which resourceNames can allow.
		c.allow(p, "list", "watch")
	}
	switch c.Action {
	case plugin.Read:
	case plugin.Emit: // Any subject may get events.
	case plugin.Apply:
		c.allowApply(p)
	case plugin.Create:
		c.allow(p, "get", "create", "patch")
	case plugin.Patch:
		c.allow(p, "patch")
	case plugin.Delete:
		c.allow(p, "delete")
	case plugin.SetStatus:
		c.allow(p.status(), "patch")
	case plugin.Scale:
		c.allow(p, "get")
		c.allow(p.sub("scale"), "get", "patch")
	}
	if c.Action == plugin.Apply || c.Action == plugin.Create || c.Action == plugin.Patch {
		c.allowOwners(p)
		c.allowEscalation(p)
	}
}

func (c call) allowApply(p place) {
	// Owned objects are watched by their label: in the namespace alone if it is in the program's Home, and else in all.
	owned := p.unnamed()
	if home := c.program.Home(); p.resource.Namespaced && !slices.Contains(home, p.namespace) {
		if owned.namespace = ""; !partial.IsUnknown(p.namespace) && (home != nil || p.resource.Kind == kube.Secrets.Kind) {
			c.notes.Add(c.at, "flowd watches this %s's kind in all namespaces, as the triggers do not confine it to %s",
				p.resource.Kind, p.namespace)
		}
	}
	c.allow(owned, "list", "watch")
	// An apply names its object even when it creates it, so create can be limited to that name.
	c.allow(p, "get", "create", "patch")
	if c.self.GroupKind() == kube.Namespaces.GroupKind() && c.program.Brake.HoldsData(p.resource.GroupKind()) {
		// flowd annotates a Namespace subject that owns objects which hold data.
		c.allow(c.self.place(), "patch")
	}
	if input.Keeps(c.Need) {
		return
	}
	c.allow(p, "delete")
	if c.Options.Update == plugin.UpdateRecreate || partial.IsUnknown(c.Options.Update) {
		// Recreating begins with a dry run of a create, whose request has no name.
		c.allow(p.unnamed(), "create")
	}
	holdsOthers := p.resource.GroupKind() == kube.Namespaces.GroupKind() || p.resource.GroupKind() == kube.CRDs.GroupKind()
	if c.self.Namespaced && p.namespace != c.self.namespace || holdsOthers {
		c.allowFinalizerAndProbe()
	}
	c.allowOrdering(p.resource.GroupVersion())
}

// allowFinalizerAndProbe is for an object that can have no owner reference. flowd then puts a finalizer on the subject,
// and places an orphan probe.
func (c call) allowFinalizerAndProbe() {
	if c.self.Kind != "" {
		c.allow(c.self.place(), "patch")
		c.probed = append(c.probed, c.self.namespace)
	}
}

// allowOrdering allows the finalizer on the subject by which flowd deletes an object before those of earlier steps.
func (c call) allowOrdering(version kubeschema.GroupVersion) {
	c.firstApply = min(cmp.Or(c.firstApply, c.ordinal), c.ordinal)
	_, hasFinalizers := value.Field(c.Body, "metadata", "finalizers")
	delicate := hasFinalizers || !kinds.MayBeBuiltIn(version.Group)
	if delicate && c.ordinal > c.firstApply && c.self.Kind != "" {
		c.allow(c.self.place(), "patch")
	}
}
