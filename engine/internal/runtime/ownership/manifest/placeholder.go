package manifest

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

// A placeholder is a field that manifests leave blank, for Kubernetes or an injector to fill in.
type placeholder struct {
	path object.Path
	// applies is given the manifest and its value of the field.
	applies func(content map[string]any, v any) bool
}

func pathOf(text string) object.Path { return lo.Must(object.ParsePath(text)) }

func blank(_ map[string]any, v any) bool {
	items, isList := v.([]any)
	return v == nil || v == "" || isList && len(items) == 0
}

// blankBundle also takes a newline in base64, raw or escaped, which generators write where a bundle was once required.
func blankBundle(content map[string]any, v any) bool {
	return blank(content, v) || v == "Cg==" || v == "XG4="
}

func blankTLS(content map[string]any, v any) bool {
	return content["type"] == "kubernetes.io/tls" && blankBundle(content, v)
}

// aggregated is true whatever the rules are, since Kubernetes overwrites them.
func aggregated(content map[string]any, _ any) bool { return content["aggregationRule"] != nil }

var webhookBundles = []placeholder{{pathOf("webhooks[*].clientConfig.caBundle"), blankBundle}}

var placeholders = lo.MapKeys(map[string][]placeholder{
	"ClusterRole.rbac.authorization.k8s.io":                       {{pathOf("rules"), aggregated}},
	"MutatingWebhookConfiguration.admissionregistration.k8s.io":   webhookBundles,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io": webhookBundles,

	"CustomResourceDefinition.apiextensions.k8s.io": {{pathOf("spec.conversion.webhook.clientConfig.caBundle"), blankBundle}},
	"APIService.apiregistration.k8s.io":             {{pathOf("spec.caBundle"), blankBundle}},

	"PersistentVolumeClaim": {{pathOf("spec.volumeName"), blank}},
	"Pod":                   {{pathOf("spec.nodeName"), blank}},
	"Service":               {{pathOf("spec.clusterIP"), blank}, {pathOf("spec.clusterIPs"), blank}},
	"Secret": {
		{pathOf(`data["tls.crt"]`), blankTLS}, {pathOf(`data["tls.key"]`), blankTLS}, {pathOf(`data["ca.crt"]`), blankTLS},
	},
}, func(_ []placeholder, kind string) schema.GroupKind { return schema.ParseGroupKind(kind) })

func placeholdersIn(kind schema.GroupKind, content map[string]any) (found []site) {
	for _, p := range placeholders[kind] {
		sites, _ := site{}.sitesOf(p.path, content) // The server says what is wrong with a manifest of another shape.
		found = append(found, slices.DeleteFunc(sites, func(s site) bool {
			v, given := value.Field(s[:len(s)-1].in(content), s[len(s)-1].Key)
			return !given || !p.applies(content, v)
		})...)
	}
	return found
}
