package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

const (
	// mostWebhooks bounds the work that a request can cause before it is verified.
	mostWebhooks = 16
	// unnamedWebhook is the key of the one webhook with steps that may go without an id.
	unnamedWebhook = "webhook"

	defaultSecretKey      = "secret"
	defaultWebhookTimeout = time.Hour
)

// wakesReconcile reports whether a trigger is a webhook with no steps.
func wakesReconcile(t schema.Trigger) bool {
	return has(t.Origin, "webhook") && !has(t.Origin, "steps") && !has(t.Origin, "cron")
}

// compileWebhooks adds the webhooks to a program that has its crons. The steps of each become one more of those.
func compileWebhooks(c template.Context, workflow source.Workflow, steps *stepCompiler, p *program.Program) {
	spec := workflow.Spec
	for _, trigger := range spec.Triggers {
		if trigger.Webhook == nil || has(trigger.Origin, "cron") || has(trigger.Origin, "watch") {
			continue
		}
		if len(p.Webhooks) == mostWebhooks {
			c.Problems.Add(keySpan(trigger.Origin, "webhook"), "a workflow may have at most %d webhooks", mostWebhooks)
			return
		}
		// In a workflow with no webhook, the word more likely comes from an admission policy, and has another hint.
		c.Absent["request"] = "request exists only in the steps of a webhook, and in its if"
		hook := &program.Webhook{Key: fmt.Sprint("wake.", len(p.Webhooks)), Written: &trigger}
		webhookFields(c, trigger.Webhook, hook)
		if has(trigger.Origin, "for") {
			c.Problems.Add(keySpan(trigger.Origin, "for"), `a webhook takes no "for"`).Hint = "put the loop on one of its steps"
		}
		if trigger.If != nil {
			hook.If = withRequest(c).WithoutClock("a webhook's if cannot use %s(): it is tested once for each delivery; see request.time").
				Condition(trigger.If, "if")
		}
		if p.Webhooks = append(p.Webhooks, hook); wakesReconcile(trigger) {
			checkWakingWebhook(c, spec, trigger)
			continue
		}
		if len(trigger.Steps) == 0 && !unsure(trigger.Origin, "steps") {
			c.Problems.Add(keySpan(trigger.Origin, "steps"), "steps is empty").Hint = "leave it out to have the webhook wake the reconcile"
		}
		hook.Key = webhookKey(c, trigger, p.Crons)
		hook.Tick = &program.Cron{Key: hook.Key, Written: &trigger, OnDelivery: true}
		f := &frame{surroundings: surroundings{file: workflow.File, once: true, tick: true, request: true}}
		f.context, hook.Tick.Reads = observe(f.firing(c))
		hook.Tick.Steps = steps.top(f, trigger.Steps)
		hook.Tick.Leaves = leaves(hook.Tick.Steps)
		p.Crons = append(p.Crons, hook.Tick)
	}
}

func webhookFields(c template.Context, written *schema.Webhook, hook *program.Webhook) {
	before := c.Problems.Len()
	secret, known := c.Constant(written.Secret, "secret")
	if hook.Secret, _ = secret.(string); known && c.Problems.Len() == before && len(validation.IsDNS1123Subdomain(hook.Secret)) > 0 {
		c.Problems.Add(written.Secret.Span(), "secret must be the name of a Secret").Hint =
			"name one in the workflow's own namespace; no webhook goes unverified"
	}
	key, given := setting[string](c, written.Key, "key")
	if given && len(validation.IsConfigMapKey(key)) > 0 {
		c.Problems.Add(written.Key.Span(), "%q is not a valid key of a Secret", key)
	}
	hook.SecretKey = cmp.Or(key, defaultSecretKey)
	hook.Timeout = cmp.Or(interval(c, written.Timeout, "timeout"), defaultWebhookTimeout)
}

func checkWakingWebhook(c template.Context, spec schema.Spec, trigger schema.Trigger) {
	if has(trigger.Origin, "id") {
		c.Problems.Add(keySpan(trigger.Origin, "id"), "a webhook with no steps has no ticks for an id to name")
	}
	if has(trigger.Webhook.Origin, "timeout") {
		c.Problems.Add(keySpan(trigger.Webhook.Origin, "timeout"), "a webhook with no steps has no ticks for a timeout to limit")
	}
	if len(spec.Steps) == 0 && !has(spec.Origin, "api") && !unsure(spec.Origin, "steps") && !trigger.Incomplete {
		c.Problems.Add(keySpan(trigger.Origin, "webhook"), "a webhook needs steps, its own or the workflow's")
	}
}

// webhookKey does not follow from the trigger's fields, so that no edit of those loses the deliveries that wait.
func webhookKey(c template.Context, trigger schema.Trigger, earlier []*program.Cron) string {
	if has(trigger.Origin, "id") {
		return cronKey(c, trigger, earlier)
	}
	if slices.ContainsFunc(earlier, func(other *program.Cron) bool { return other.Key == unnamedWebhook }) {
		c.Problems.Add(keySpan(trigger.Origin, "webhook"), "this webhook needs an id").Hint =
			fmt.Sprintf("without one it is called %q, as another trigger is", unnamedWebhook)
	}
	return unnamedWebhook
}

var requestType = sync.OnceValue(func() *typecheck.Type {
	text := typecheck.Of(typecheck.String)
	return &typecheck.Type{Sort: typecheck.Map, Name: "request", Fields: map[string]*typecheck.Type{
		"id": text, "body": text, "json": nil, "time": nil,
		"headers":    {Sort: typecheck.Map, Name: "request.headers", Open: true, Item: text},
		"verifiedBy": {Sort: typecheck.String, Name: "request.verifiedBy", Enum: []string{"standard", "github", "bearer"}},
	}}
})

// withRequest declares request, unless an author's variable hides it.
func withRequest(c template.Context) template.Context {
	if _, hidden := c.Lookup("request"); hidden {
		return c
	}
	isField := checkFields(c, "request", "body", "headers", "id", "json", "time", "verifiedBy")
	check := func(use template.Use) bool {
		if len(use.Path) > 1 && use.Path[0] == "headers" && use.Path[1] != strings.ToLower(use.Path[1]) {
			c.Problems.Add(use.Span(2), "the names of headers are in lower case").Hint = fmt.Sprintf("write %q", strings.ToLower(use.Path[1]))
			return false
		}
		return isField(use)
	}
	return c.Declare(template.Variable{Name: "request", BuiltIn: true, Subject: true, Check: check, Type: requestType})
}
