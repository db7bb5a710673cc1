package compile

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// settings compiles the fields of spec that are neither params, triggers nor steps.
func (c *compiler) settings(base template.Context) {
	spec := c.workflow.Spec
	c.program.ServiceAccount = spec.ServiceAccountName
	if n, ok := given(spec.Origin, "serviceAccountName"); ok && spec.ServiceAccountName != "" && len(validation.IsDNS1123Subdomain(spec.ServiceAccountName)) > 0 {
		c.problems.Add(n.Span(), "%q is not a valid name for a ServiceAccount", spec.ServiceAccountName).Hint =
			"name one in the workflow's own namespace, with no expression"
	}
	c.program.Suspend, _ = setting[bool](base, spec.Suspend, "suspend")
	c.brake(base)
	if spec.ReadyCondition == nil {
		return
	}
	c.needSubjects(keySpan(spec.Origin, "readyCondition"), "readyCondition")
	conditionType, ok := setting[string](base, spec.ReadyCondition.Type, "readyCondition.type")
	if !ok {
		return
	}
	c.program.Ready = &program.ReadyCondition{Type: conditionType, Reason: "Reconciled"}
	if len(validation.IsQualifiedName(conditionType)) > 0 {
		c.problems.Add(spec.ReadyCondition.Type.Span(), "%q is not a valid condition type", conditionType).Hint = "write it like Ready or example.com/Synced"
	}
	if reason, ok := setting[string](base, spec.ReadyCondition.Reason, "readyCondition.reason"); ok {
		c.program.Ready.Reason = reason
		c.checkReason(reason, spec.ReadyCondition.Reason)
	}
}

func (c *compiler) checkReason(reason string, at *schema.Node) {
	if !outcome.ValidReason.MatchString(reason) {
		c.problems.Add(at.Span(), "%q is not a valid reason", reason).Hint = "write one CamelCase word, like QuotaRefused"
	}
}

func (c *compiler) needSubjects(at schema.Span, what string) {
	if !c.hasSubjects {
		c.problems.Add(at, "%s needs a subject, and neither a cron nor a coalesced watch has one", what).Hint = "add a watch without coalesce"
	}
}

// setting computes a field that may use only params and workflow. It reports false if that is absent or wrong.
func setting[T any](context template.Context, n *schema.Node, name string) (result T, ok bool) {
	if n == nil {
		return result, false
	}
	computed, ok := context.Constant(n, name)
	if !ok || value.IsNil(computed) {
		return result, false
	}
	if result, ok = computed.(T); !ok {
		context.Problems.Add(n.Span(), "%s must be %s, not %s", name, value.TypeName(result), input.TypeName(computed))
	}
	return result, ok
}
