// Package ownkind reads a workflow's api, and makes its CRD. It finds the values in the status, and leaves it to the
// caller to compile them.
package ownkind

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/simpleschema"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/schema"
)

const (
	// Ready is the type of the condition that flowd keeps, unless the workflow names another.
	Ready = "Ready"
	// defaultGroup is kro's, so that a schema from there means the same kind.
	defaultGroup = "kro.run"
)

// A Kind is a workflow's api. Its methods take a nil Kind for a workflow that has none.
type Kind struct {
	ID kinds.ID

	written            *schema.API
	owner, plural      string
	problems, warnings *schema.Problems
	reader             *simpleschema.Reader
	name, spec, status *simpleschema.Schema
	values             []Value
	// crd is nil if the api has a mistake.
	crd map[string]any
}

// Read reports each mistake in an api. The owner is the workflow, as NAMESPACE/NAME.
func Read(api *schema.API, owner string, problems, warnings *schema.Problems) *Kind {
	before := problems.Len()
	k := &Kind{written: api, owner: owner, problems: problems, warnings: warnings, reader: simpleschema.NewReader(api.Types, problems)}
	k.readNames()
	k.checkMetadata()
	k.readObjectName()
	k.spec = simpleschema.Struct(nil)
	if k.reader.IsMap(api.Spec, "spec") {
		k.spec = k.reader.Field(api.Spec)
	}
	k.readStatus()
	k.checkColumns()
	if problems.Len() == before && !api.Incomplete && api.APIVersion != "" && api.Kind != "" && k.spec != nil && k.status != nil {
		k.crd = k.makeCRD()
	}
	return k
}

// CRDs holds the kind's CRD, unless it has a mistake.
func (k *Kind) CRDs() []map[string]any {
	if k == nil || k.crd == nil {
		return nil
	}
	return []map[string]any{k.crd}
}

// Size counts the fields of the CRD, which may be many more than are written.
func (k *Kind) Size() int {
	if k.crd == nil {
		return 0
	}
	return k.spec.Parts() + k.status.Parts()
}

// Watch has each object of the kind as a subject.
func (k *Kind) Watch() program.Watch {
	return program.Watch{
		APIVersion: k.ID.APIVersion, Kind: k.ID.Kind, Selector: labels.Everything(),
		Events:  []program.Event{program.Create, program.Update, program.Delete},
		Written: &schema.Watch{APIVersion: k.field("apiVersion"), Kind: k.field("kind")},
	}
}

// Infer makes the CRD again, with what is known of the values that were given no type.
func (k *Kind) Infer(types map[*schema.Node]*typecheck.Type) {
	for _, v := range k.values {
		if v.Type == nil {
			*v.inferred = *schemaOf(types[v.Node])
		}
	}
	k.crd = k.makeCRD()
}

// field is nil if it is absent or has been refused.
func (k *Kind) field(name string) *schema.Node {
	if entry, given := k.written.Field(name); given && entry.Value.Kind != schema.Invalid {
		return entry.Value
	}
	return nil
}

// refuse reports a field, unless it is absent or has been reported.
func (k *Kind) refuse(n *schema.Node, hint, format string, args ...any) {
	if n != nil && n.Kind != schema.Invalid {
		k.problems.Add(n.Span(), format, args...).Hint = hint
	}
}

// validKind leaves room for "List" in a label.
var validKind = lazyregexp.New(`^[A-Z][A-Za-z0-9]{0,58}$`)

func isLabel(name string) bool { return len(validation.IsDNS1035Label(name)) == 0 }

func (k *Kind) readNames() {
	api, at := k.written, k.field("apiVersion")
	group, version, hasGroup := strings.Cut(api.APIVersion, "/")
	groupAt := at
	if !hasGroup {
		group, version, groupAt = cmp.Or(api.Group, defaultGroup), group, k.field("group")
	}
	k.ID = kinds.ID{APIVersion: group + "/" + version, Kind: api.Kind}
	usual, _ := kinds.Guess(k.ID.GroupVersionKind().GroupKind())
	k.plural = cmp.Or(api.Plural, usual.Plural)

	switch _, approved := k.annotations()[approvalAnnotation]; {
	case !isLabel(version):
		k.refuse(at, "write it as in example.com/v1, with no expression", "%q is not a valid apiVersion", api.APIVersion)
	case hasGroup && api.Group != "" && api.Group != group:
		k.refuse(k.field("group"), "leave it out", "apiVersion has the group %s", group)
	case !strings.Contains(group, ".") || len(validation.IsDNS1123Subdomain(group)) > 0 || len(k.plural+"."+group) > validation.DNS1123SubdomainMaxLength:
		k.refuse(groupAt, "write a domain with a dot in it, like example.com", "%q is not a valid group for a CRD", group)
	case group == kinds.Workflows.Group:
		k.refuse(groupAt, "use a domain of your own", "the group %s is flowd's", group)
	case !approved && (strings.HasSuffix("."+group, ".k8s.io") || strings.HasSuffix("."+group, ".kubernetes.io")):
		k.refuse(groupAt, "use a domain of your own", "the group %s is Kubernetes'", group)
	}
	if !validKind.MatchString(api.Kind) {
		k.refuse(k.field("kind"), "write one CamelCase word, like WebApp", "%q is not a valid kind", api.Kind)
	}
	names := []*schema.Node{k.field("plural")}
	for _, list := range lo.Compact([]*schema.Node{k.field("shortNames"), k.field("categories")}) {
		names = append(names, list.Items...)
	}
	for _, n := range names {
		if name, isText := n.Text(); isText && !isLabel(name) {
			k.refuse(n, `use lowercase letters, digits and "-", and begin with a letter`, "%q is not a valid name for a kind", name)
		}
	}
}

// approvalAnnotation lets a CRD be in one of Kubernetes' groups.
const approvalAnnotation = "api-approved.kubernetes.io"

func (k *Kind) annotations() map[string]string { return lo.FromPtr(k.written.Metadata).Annotations }

func (k *Kind) checkMetadata() {
	for _, part := range []string{"labels", "annotations"} {
		for _, entry := range lo.FromPtr(k.field("metadata").Get(part)).Entries {
			key := entry.Key.Written()
			switch text, _ := entry.Value.Text(); {
			case len(validation.IsQualifiedName(key)) > 0:
				k.refuse(entry.Key, "write it like tier or example.com/tier", "%q is not a valid key", key)
			case strings.HasPrefix(key, "flowd.dev/"):
				k.refuse(entry.Key, "", "the keys in flowd.dev are flowd's")
			case part == "labels" && len(validation.IsValidLabelValue(text)) > 0:
				k.refuse(entry.Value, "", "%q is not a valid value for a label", text)
			}
		}
	}
}

// readObjectName reads the rules for metadata.name, which is all of the metadata that a CRD may describe.
func (k *Kind) readObjectName() {
	n := k.field("name")
	if n == nil {
		return
	}
	if k.name = k.reader.Field(n); k.name != nil && (k.name.Type != "string" || k.name.Default != nil) {
		k.refuse(n, "write it as in string | maxLength=63", "a name is a string, and has no default")
	}
}

func (k *Kind) root() *simpleschema.Schema {
	fields := map[string]*simpleschema.Schema{
		"apiVersion": {Type: "string"}, "kind": {Type: "string"}, "metadata": {Type: "object"}, "spec": k.spec, "status": k.status,
	}
	if k.name != nil {
		fields["metadata"].Properties = map[string]*simpleschema.Schema{"name": k.name}
	}
	return simpleschema.Root(fields)
}

func plainMap(texts map[string]string) map[string]any {
	return lo.MapValues(texts, func(text, _ string) any { return text })
}

func (k *Kind) makeCRD() map[string]any {
	api, kind := k.written, k.ID.GroupVersionKind()
	names := map[string]any{"kind": kind.Kind, "listKind": kind.Kind + "List", "plural": k.plural, "singular": strings.ToLower(kind.Kind)}
	for field, list := range map[string][]string{"shortNames": api.ShortNames, "categories": api.Categories} {
		if len(list) > 0 {
			names[field] = lo.ToAnySlice(slices.Compact(slices.Sorted(slices.Values(list))))
		}
	}
	annotations := map[string]any{kinds.APIOf: k.owner}
	maps.Copy(annotations, plainMap(k.annotations()))
	metadata := map[string]any{"name": k.plural + "." + kind.Group, "annotations": annotations}
	if given := lo.FromPtr(api.Metadata).Labels; len(given) > 0 {
		metadata["labels"] = plainMap(given)
	}
	version := map[string]any{
		"name": kind.Version, "served": true, "storage": true, "subresources": map[string]any{"status": map[string]any{}},
		"additionalPrinterColumns": k.columns(), "schema": map[string]any{"openAPIV3Schema": k.root().Plain()},
	}
	return map[string]any{
		"apiVersion": kinds.CRDs.GroupVersion().String(), "kind": kinds.CRDs.Kind, "metadata": metadata,
		"spec": map[string]any{"group": kind.Group, "scope": cmp.Or(api.Scope, "Namespaced"), "names": names, "versions": []any{version}},
	}
}
