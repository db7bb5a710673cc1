package compile

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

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
	p.Ready = &program.ReadyCondition{Type: conditionType, Reason: "Reconciled"}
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
	p := &program.Program{}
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
