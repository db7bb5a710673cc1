package rights

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// An Account is a ServiceAccount.
type Account struct{ Namespace, Name string }

// Objects returns a ClusterRole for what takes one, and a Role for each namespace. If account is not nil,
// each is followed by its binding to that.
func (r *Rights) Objects(account *Account) []map[string]any {
	byNamespace := map[string][]grant{}
	for g := range r.grants {
		if !r.coveredByWider(g) {
			byNamespace[g.namespace] = append(byNamespace[g.namespace], g)
		}
	}
	var objects []map[string]any
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		kind, metadata := "Role", metav1.ObjectMeta{Namespace: namespace, Name: r.name}
		if namespace == "" {
			kind = "ClusterRole"
		}
		objects = append(objects, plain(kind, &rbacv1.Role{ObjectMeta: metadata, Rules: rulesOf(byNamespace[namespace])}))
		if account != nil {
			objects = append(objects, plain(kind+"Binding", &rbacv1.RoleBinding{
				ObjectMeta: metadata,
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: r.name},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
			}))
		}
	}
	return objects
}

func plain(kind string, typed any) map[string]any {
	object, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // RBAC's types always convert.
	object["apiVersion"], object["kind"] = rbacv1.SchemeGroupVersion.String(), kind
	return object
}

func (r *Rights) coveredByWider(g grant) bool {
	for _, namespace := range []string{"", g.namespace} {
		for _, name := range []string{"", g.name} {
			wider := g
			if wider.namespace, wider.name = namespace, name; wider != g && r.grants[wider] {
				return true
			}
		}
	}
	return false
}

// usualVerbs are in the order in which people write them. Others come first.
var usualVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete"}

// rulesOf gathers the verbs of each object, then the names that share verbs, and then the resources that share both.
func rulesOf(grants []grant) []rbacv1.PolicyRule {
	slices.SortFunc(grants, func(a, b grant) int {
		return cmp.Or(cmp.Compare(a.url, b.url), cmp.Compare(a.group, b.group), cmp.Compare(a.resource, b.resource),
			cmp.Compare(a.name, b.name),
			cmp.Compare(slices.Index(usualVerbs, a.verb), slices.Index(usualVerbs, b.verb)), cmp.Compare(a.verb, b.verb))
	})
	rules := make([]rbacv1.PolicyRule, len(grants))
	for i, g := range grants {
		rules[i] = rbacv1.PolicyRule{APIGroups: []string{g.group}, Resources: []string{g.resource}, Verbs: []string{g.verb}}
		if g.url != "" {
			rules[i] = rbacv1.PolicyRule{NonResourceURLs: []string{g.url}, Verbs: []string{g.verb}}
		} else if g.name != "" {
			rules[i].ResourceNames = []string{g.name}
		}
	}
	rules = gather(rules, func(r *rbacv1.PolicyRule) *[]string { return &r.Verbs })
	rules = gather(rules, func(r *rbacv1.PolicyRule) *[]string { return &r.ResourceNames })
	return gather(rules, func(r *rbacv1.PolicyRule) *[]string { return &r.Resources })
}

// gather joins the rules that differ only in one list. An empty list means everything, and is not joined with one that
// has entries.
func gather(rules []rbacv1.PolicyRule, list func(*rbacv1.PolicyRule) *[]string) (joined []rbacv1.PolicyRule) {
	first := map[string]int{}
	for _, rule := range rules {
		rest := rule
		*list(&rest) = nil
		key := fmt.Sprintf("%q %t", rest, *list(&rule) == nil)
		if i, ok := first[key]; ok {
			*list(&joined[i]) = append(*list(&joined[i]), *list(&rule)...)
		} else {
			first[key], joined = len(joined), append(joined, rule)
		}
	}
	return joined
}
