package compile

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

const defaultReadyReason = "Reconciled"

// compileSettings compiles the fields of spec that are neither params, triggers nor steps.
func compileSettings(c template.Context, spec schema.Spec, p *program.Program, hasSubjects bool) {
	p.ServiceAccount = spec.ServiceAccountName
	n, ok := given(spec.Origin, "serviceAccountName")
	if ok && spec.ServiceAccountName != "" && len(validation.IsDNS1123Subdomain(spec.ServiceAccountName)) > 0 {
		c.Problems.Add(n.Span(), "%q is not a valid name for a ServiceAccount", spec.ServiceAccountName).Hint =
			"name one in the workflow's own namespace, with no expression"
	}
	p.Suspend, _ = setting[bool](c, spec.Suspend, "suspend")
	p.Brake = compileBrake(c, spec)
	if spec.ReadyCondition == nil {
		return
	}
	needSubjects(c, hasSubjects, keySpan(spec.Origin, "readyCondition"), "readyCondition")
	conditionType, ok := setting[string](c, spec.ReadyCondition.Type, "readyCondition.type")
	if !ok {
		return
	}
	p.Ready = &program.ReadyCondition{Type: conditionType, Reason: defaultReadyReason}
	if len(validation.IsQualifiedName(conditionType)) > 0 {
		c.Problems.Add(spec.ReadyCondition.Type.Span(), "%q is not a valid condition type", conditionType).Hint =
			"write it like Ready or example.com/Synced"
	}
	if reason, ok := setting[string](c, spec.ReadyCondition.Reason, "readyCondition.reason"); ok {
		p.Ready.Reason = reason
		checkReason(c, reason, spec.ReadyCondition.Reason)
	}
}

func checkReason(c template.Context, reason string, at *schema.Node) {
	if !outcome.ValidReason.MatchString(reason) {
		c.Problems.Add(at.Span(), "%q is not a valid reason", reason).Hint = "write one CamelCase word, like QuotaRefused"
	}
}

func needSubjects(c template.Context, hasSubjects bool, at schema.Span, what string) {
	if !hasSubjects {
		c.Problems.Add(at, "%s needs a subject, and neither a cron nor a coalesced watch has one", what).Hint =
			"add a watch without coalesce"
	}
}

// constant computes a field that may use only params and workflow. It reports false if that is absent, nil or wrong.
func constant(c template.Context, n *schema.Node, name string) (any, bool) {
	computed, ok := c.Constant(n, name)
	return computed, ok && !value.IsNil(computed)
}

// setting is constant for a field of one type.
func setting[T any](c template.Context, n *schema.Node, name string) (result T, ok bool) {
	computed, ok := constant(c, n, name)
	if !ok {
		return result, false
	}
	if result, ok = computed.(T); !ok {
		c.Problems.Add(n.Span(), "%s must be %s, not %s", name, value.TypeName(result), input.TypeName(computed))
	}
	return result, ok
}

// itemSpan is the place of an item of a computed list, or of the whole list if its items are not written out.
func itemSpan(n *schema.Node, items []any, i int) schema.Span {
	if len(n.Items) == len(items) {
		return n.Items[i].Span()
	}
	return n.Span()
}

func checkNamespace(problems *schema.Problems, name string, at *schema.Node) {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		problems.Add(at.Span(), "%q is not a valid namespace", name).Hint =
			`use at most 63 lowercase letters, digits and "-", with a letter or digit at each end`
	}
}

// compileMetadata begins a program. The namespace is for a workflow that names none.
func compileMetadata(problems *schema.Problems, metadata schema.Metadata, namespace string) *program.Program {
	p := &program.Program{Lasting: &program.Slot{}}
	p.Name, p.Namespace = metadata.Name, cmp.Or(metadata.Namespace, namespace, "default")
	p.Approvals = brake.ParseApprovals(metadata.Annotations[brake.ApprovalAnnotation])
	if name, ok := given(metadata.Origin, "name"); ok && len(validation.IsDNS1123Subdomain(metadata.Name)) > 0 {
		problems.Add(name.Span(), "%q is not a valid workflow name", metadata.Name).Hint =
			`use at most 253 lowercase letters, digits, "-" and ".", with a letter or digit at each end`
	}
	if n, ok := given(metadata.Origin, "namespace"); ok {
		checkNamespace(problems, metadata.Namespace, n)
	}
	return p
}

var brakeFields = []string{"objects", "percent", "kinds"}

// compileBrake compiles spec.brake over the default bounds.
func compileBrake(c template.Context, spec schema.Spec) brake.Bounds {
	bounds := brake.Default
	n, _ := given(spec.Origin, "brake")
	computed, ok := constant(c, n, "brake")
	if !ok {
		return bounds
	}
	switch computed := computed.(type) {
	case bool:
		bounds.Off = !computed
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(computed)) {
			brakeField(c, &bounds, n, name, computed[name])
		}
	default:
		c.Problems.Add(n.Span(), "brake must be true, false or a map, not %s", input.TypeName(computed)).Hint =
			"write it as in {objects: 10, percent: 30, kinds: [Database]}"
	}
	return bounds
}

func brakeField(c template.Context, bounds *brake.Bounds, written *schema.Node, name string, computed any) {
	// A field that an expression or a $merge gave has no place of its own.
	key, n := written, written
	if i := slices.IndexFunc(written.Entries, func(e schema.Entry) bool { return e.Key.Written() == name }); i >= 0 {
		key, n = written.Entries[i].Key, written.Entries[i].Value
	}
	switch {
	case !slices.Contains(brakeFields, name):
		c.Problems.Add(key.Span(), "brake has no field %q", name).Hint = spelling.Suggest(name, brakeFields)
	case computed == nil:
	case name == "objects":
		bounds.Objects = bound(c, n, "brake.objects must be a whole number, 0 or more", computed, math.MaxInt64)
	case name == "percent":
		bounds.Percent = bound(c, n, "brake.percent must be a whole number from 0 to 100", computed, 100)
	default:
		bounds.Kinds = dataKinds(c, n, computed)
	}
}

func bound(c template.Context, n *schema.Node, rule string, computed any, most int64) int {
	number, isWhole := computed.(int64)
	switch _, isFraction := computed.(float64); {
	case !isWhole && !isFraction:
		c.Problems.Add(n.Span(), "%s, not %s", rule, input.TypeName(computed))
	case isFraction || number < 0 || number > most:
		c.Problems.Add(n.Span(), "%s, not %v", rule, computed)
	}
	return int(min(number, math.MaxInt32))
}

// validDataKind demands a capital letter, since a name like databases.example.com matches no kind and protects nothing.
var validDataKind = lazyregexp.New(`^[A-Z][A-Za-z0-9-]*(\.[a-z0-9][a-z0-9-]*)*$`)

func dataKinds(c template.Context, n *schema.Node, computed any) (kinds []string) {
	items, isList := computed.([]any)
	if !isList {
		c.Problems.Add(n.Span(), "brake.kinds must be a list, not %s", input.TypeName(computed)).Hint =
			"write it as in [Database]"
	}
	for i, item := range items {
		kind, _ := item.(string)
		if !validDataKind.MatchString(kind) {
			c.Problems.Add(itemSpan(n, items, i), "%q is not a valid kind", fmt.Sprint(item)).Hint =
				"write it as in a manifest, like Database, or with its group, like Database.example.com"
		}
		kinds = append(kinds, kind)
	}
	return kinds
}
