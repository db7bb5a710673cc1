package rights

import (
	rbacv1 "k8s.io/api/rbac/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
)

// This file adds the rights that a server demands of a write beyond its verb, depending on what is written.

// allowOwners satisfies the admission plugin OwnerReferencesPermissionEnforcement, for owner references that the
// workflow writes itself. The engine's own need nothing more: they block no deletion, and are on objects that it may
// delete.
func (c call) allowOwners(p place) {
	metadata, _ := partial.Present(c.Body["metadata"]).(map[string]any)
	written, isSet := metadata["ownerReferences"]
	if !isSet {
		return
	}
	c.allow(p, "delete")
	owners, _ := partial.Present(written).([]any)
	for _, owner := range owners {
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
	switch kind := p.resource.Kind; {
	case p.resource.Group != rbacv1.GroupName:
	case c.Action == plugin.Patch:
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
		role.Namespaced = p.resource.Namespaced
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
