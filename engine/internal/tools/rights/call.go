package rights

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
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
	if c.Owned {
		return // The objects are watched already.
	}
	if c.Action == plugin.Token {
		c.allow(place{kube.ServiceAccounts, c.program.Namespace, c.account}.sub("token"), "create")
		return
	}
	if c.AtHome {
		c.Namespace = cmp.Or(c.Namespace, c.program.Namespace)
	}
	if c.Kind == "" {
		if c.self.Kind != "" {
			c.allowAt(c.self)
		} else if c.Action == plugin.Emit {
			c.allow(place{kube.Events, c.program.Namespace, ""}, "get", "create")
		}
		return
	}
	for _, kind := range c.kinds(c.APIVersion, c.Kind) {
		p := place{c.resource(kind, c.at), cmp.Or(c.Namespace, c.self.namespace), c.Name}
		if _, known := c.catalog.Find(kind.GroupKind()); !known && p.namespace == "" {
			// The scope is a guess, and a call with no namespace can only work on a cluster-scoped kind.
			p.Namespaced = false
		}
		switch {
		case c.AllNamespaces || !p.Namespaced:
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
	// Rights are the same in every version.
	group, _, _ := strings.Cut(apiVersion, "/")
	if !partial.IsUnknown(group + kind) {
		return append(kinds, written)
	}
	for _, listed := range c.listedKinds {
		if (partial.IsUnknown(group) || listed.Group == written.Group) && (partial.IsUnknown(kind) || listed.Kind == kind) {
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
	if p.Unwatchable {
		c.allow(p, "list")
	} else if c.Action != plugin.Apply && c.Action != plugin.Create {
		// A read by name is a watch of that name, which resourceNames can allow.
		c.allow(p, "list", "watch")
	}
	switch c.Action {
	case plugin.Read, plugin.Token:
	case plugin.Emit: // Any subject may get events.
	case plugin.Apply:
		c.allowApply(p)
	case plugin.Create:
		c.allow(p, "get", "create", "patch")
	case plugin.Patch:
		c.allow(p, "patch")
	case plugin.SetFields:
		// Giving fields up begins with a live read.
		if c.allow(p, "get", "patch"); c.Kind != "" {
			c.allowFinalizerAndProbe()
		}
	case plugin.Own:
		c.allowFinalizerAndProbe()
	case plugin.Delete:
		c.allow(p, "delete")
	case plugin.SetStatus:
		c.allow(p.status(), "patch")
	case plugin.Scale:
		c.allow(p, "get")
		c.allow(p.sub("scale"), "get", "patch")
	}
	// A server demands more of a write than its verb, depending on what is written.
	if c.Action == plugin.Apply || c.Action == plugin.Create || c.Action == plugin.Patch || c.Action == plugin.SetFields {
		c.allowOwners(p)
		c.allowEscalation(p)
	}
}

func (c call) allowApply(p place) {
	// Owned objects are watched by their label: in the namespace alone if it is in the program's Home, and else in all.
	owned := p.unnamed()
	if home := c.program.Home(); p.Namespaced && !slices.Contains(home, p.namespace) {
		if owned.namespace = ""; !partial.IsUnknown(p.namespace) && (home != nil || p.Kind == kube.Secrets.Kind) {
			c.notes.Add(c.at, "flowd watches this %s's kind in all namespaces, as the triggers do not confine it to %s",
				p.Kind, p.namespace)
		}
	}
	c.allow(owned, "list", "watch")
	// An apply names its object even when it creates it, so create can be limited to that name.
	c.allow(p, "get", "create", "patch")
	if c.self.Kind != "" && c.program.Brake.HoldsData(p.GroupKind()) {
		// flowd annotates a subject that owns objects which hold data.
		c.allow(c.self, "patch")
	}
	if input.Keeps(c.Need) {
		return
	}
	c.allow(p, "delete")
	if c.Options.Update == plugin.UpdateRecreate || partial.IsUnknown(c.Options.Update) {
		// Recreating begins with a dry run of a create, whose request has no name.
		c.allow(p.unnamed(), "create")
	}
	holdsOthers := p.GroupKind() == kube.Namespaces.GroupKind() || p.GroupKind() == kube.CRDs.GroupKind()
	if c.self.Namespaced && p.namespace != c.self.namespace || holdsOthers {
		c.allowFinalizerAndProbe()
	}
	c.allowOrdering(p.GroupKind())
}

// allowFinalizerAndProbe is for an object that can have no owner reference. flowd then puts a finalizer on the subject,
// and places an orphan probe.
func (c call) allowFinalizerAndProbe() {
	if c.self.Kind != "" {
		c.allow(c.self, "patch")
		c.probed = append(c.probed, c.self.namespace)
	}
}

// allowOrdering allows the finalizer on the subject by which flowd deletes an object before those of earlier steps.
func (c call) allowOrdering(kind kubeschema.GroupKind) {
	c.firstApply = min(cmp.Or(c.firstApply, c.ordinal), c.ordinal)
	_, hasFinalizers := value.Field(c.Body, "metadata", "finalizers")
	delicate := hasFinalizers || !kinds.OfKubernetes(kind)
	if delicate && c.ordinal > c.firstApply && c.self.Kind != "" {
		c.allow(c.self, "patch")
	}
}

// allowOwners satisfies the admission plugin OwnerReferencesPermissionEnforcement, for owner references that the
// workflow writes itself. The engine's own need nothing more: they block no deletion, and are on objects that it may
// delete.
func (c call) allowOwners(p place) {
	written, isSet := value.Field(partial.Present(c.Body["metadata"]), "ownerReferences")
	if !isSet {
		return
	}
	c.allow(p, "delete")
	for _, owner := range value.List(partial.Present(written)) {
		owner = partial.Present(owner)
		if blocks := partial.Field(owner, "blockOwnerDeletion"); blocks == nil || blocks == false || partial.IsUnknown(owner) {
			continue
		}
		for _, kind := range c.kinds(partial.Text(owner, "apiVersion"), partial.Text(owner, "kind")) {
			c.allow(place{c.resource(kind, c.at), p.namespace, partial.Text(owner, "name")}.sub("finalizers"), "update")
		}
	}
}

// allowEscalation satisfies RBAC's rule that only the holder of a right may grant it. It never grants the verb
// escalate, which would amount to every right.
func (c call) allowEscalation(p place) {
	switch kind := p.Kind; {
	case p.Group != rbacv1.GroupName:
	case c.Action == plugin.Patch, c.Action == plugin.SetFields:
		c.notes.Add(c.at, "patching a %s takes every right that it gives, which only the cluster knows", kind).Hint = "add those by hand"
	case kind == "Role" || kind == "ClusterRole":
		if !c.allowRules(p) || partial.Field(c.Body, "aggregationRule") != nil {
			c.notes.Add(c.at, "writing a %s takes every right that it gives, and some are not known before run time", kind).Hint =
				"add those by hand"
		}
	default:
		kind, name := partial.Text(c.Body, "roleRef", "kind"), partial.Text(c.Body, "roleRef", "name")
		if partial.IsUnknown(kind+name) || name == "" {
			c.notes.Add(c.at,
				"the role of this binding is computed at run time, so it works only if the workflow has all of that role's rights")
			return
		}
		role, _ := c.catalog.Find(kubeschema.GroupKind{Group: rbacv1.GroupName, Kind: kind})
		// A RoleBinding may bind a ClusterRole in its own namespace alone.
		role.Namespaced = p.Namespaced
		c.allow(place{role, p.namespace, name}, "bind")
	}
}

// allowRules grants what a role gives, and reports whether all of that is known.
func (c call) allowRules(p place) (complete bool) {
	written := partial.Present(partial.Field(c.Body, "rules"))
	rules, isList := written.([]any)
	complete = isList || written == nil
	for _, rule := range rules {
		texts := func(field string) (known []string) {
			listed := partial.Field(partial.Present(rule), field)
			items, isList := listed.([]any)
			complete = complete && (isList || listed == nil)
			for _, item := range items {
				if text, isText := partial.Present(item).(string); isText && !partial.IsUnknown(text) {
					known = append(known, text)
				} else {
					complete = false
				}
			}
			return known
		}
		verbs := texts("verbs")
		for _, url := range texts("nonResourceURLs") {
			for _, verb := range verbs {
				c.grants[grant{url: url, verb: verb}] = true
			}
		}
		// A computed name may be any.
		names := []string{""}
		if listed := partial.Field(partial.Present(rule), "resourceNames"); partial.Known(listed) && len(texts("resourceNames")) > 0 {
			names = texts("resourceNames")
		}
		for _, group := range texts("apiGroups") {
			for _, plural := range texts("resources") {
				resource := kube.Resource{GroupVersionKind: kubeschema.GroupVersionKind{Group: group}, Plural: plural, Namespaced: true}
				for _, name := range names {
					c.allow(place{resource, p.namespace, name}, verbs...)
				}
			}
		}
	}
	return complete
}
