package compile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

func (c *compiler) triggers(base template.Context) {
	spec := c.workflow.Spec
	if len(spec.Triggers) == 0 && !unsure(spec.Origin, "triggers") {
		c.problems.Add(keySpan(c.workflow.Origin, "spec"), "a workflow needs at least one trigger").Hint = "add triggers: [{watch: {apiVersion: …, kind: …}}]"
	}
	subjectless := 0
	for _, trigger := range spec.Triggers {
		switch {
		case has(trigger.Origin, "cron") && has(trigger.Origin, "watch"):
			c.problems.Add(keySpan(trigger.Origin, "cron"), "a trigger is a watch or a cron, not both").Hint = `begin another trigger with "- "`
		case has(trigger.Origin, "cron"):
			subjectless++
		case trigger.Watch != nil:
			c.refuseCronFields(trigger)
			c.program.Watches = append(c.program.Watches, c.watch(base, trigger.Watch))
		case trigger.Node != nil && !unsure(trigger.Origin, "watch"):
			c.problems.Add(trigger.Node.Span(), "a trigger needs watch or cron")
		}
	}
	for _, watch := range c.program.Watches {
		if watch.Coalesce {
			subjectless++
		}
	}
	c.hasSubjects = subjectless == 0 || subjectless < len(spec.Triggers)
}

func (c *compiler) refuseCronFields(trigger schema.Trigger) {
	hints := map[string]string{"if": `a watch has "where"`, "steps": "a watch runs spec.steps; check the indentation"}
	for _, name := range []string{"id", "if", "for", "steps"} {
		if has(trigger.Origin, name) {
			c.problems.Add(keySpan(trigger.Origin, name), "only a cron trigger takes %q", name).Hint = hints[name]
		}
	}
}

var (
	validAPIVersion = regexp.MustCompile(`^(v1|[a-z0-9][a-z0-9.-]*/[a-z][a-z0-9-]*)$`)
	validKind       = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

func (c *compiler) watch(base template.Context, written *schema.Watch) program.Watch {
	watch := program.Watch{
		APIVersion: c.watchName(base, written.APIVersion, "apiVersion", validAPIVersion, "write v1, or group/version as in apps/v1"),
		Kind:       c.watchName(base, written.Kind, "kind", validKind, "write it as in a manifest, like ConfigMap"),
		Selector:   c.selector(base, written.Selector),
		Events:     []program.Event{program.Create, program.Update, program.Delete},
	}
	watch.Namespace, _ = setting[string](base, written.Namespace, "namespace")
	c.checkNamespace(watch.Namespace, written.Namespace)
	if written.Where != nil {
		timeless := base.WithoutClock("where cannot use %s(): a subject would start or stop matching with no event; test it in a step's if")
		watch.Where = timeless.Condition(written.Where, "where")
	}
	watch.Resync, watch.Debounce = c.interval(base, written.Resync, "resync"), c.interval(base, written.Debounce, "debounce")
	before := c.problems.Len()
	watch.Coalesce, _ = setting[bool](base, written.Coalesce, "coalesce")
	certain := c.problems.Len() == before && len(c.badParams) == 0 && !unsure(written.Origin, "coalesce")
	if events, ok := setting[[]any](base, written.Events, "events"); ok {
		watch.Events = c.events(events, watch.Events, written.Events)
		if !watch.Coalesce && certain {
			c.problems.Add(keySpan(written.Origin, "events"), "events needs coalesce: true").Hint = "a subject is reconciled on every change; teardown runs when it goes"
		}
	}
	return watch
}

func (c *compiler) watchName(base template.Context, n *schema.Node, field string, valid *regexp.Regexp, hint string) string {
	if n == nil {
		return ""
	}
	computed, ok := base.Constant(n, field)
	name, _ := computed.(string)
	if ok && !valid.MatchString(name) {
		c.problems.Add(n.Span(), "%q is not a valid %s", cmp.Or(name, n.Written()), field).Hint = hint
	}
	return name
}

func (c *compiler) selector(base template.Context, n *schema.Node) labels.Selector {
	if n == nil {
		return labels.Everything()
	}
	computed, ok := base.Constant(n, "selector")
	if !ok || computed == value.Omit {
		return labels.Everything()
	}
	selector, err := object.Selector(computed)
	if err != nil {
		c.problems.Add(n.Span(), "selector: %v", err)
	}
	return selector
}

func (c *compiler) interval(base template.Context, n *schema.Node, field string) time.Duration {
	if n == nil {
		return 0
	}
	computed, ok := base.Constant(n, field)
	if !ok || value.IsNil(computed) {
		return 0
	}
	text, _ := computed.(string)
	interval, err := value.ParseDuration(text)
	if err != nil || interval <= 0 {
		c.problems.Add(n.Span(), "%s must be a duration above zero", field).Hint = "write it as in 30s, 5m or 1d"
	}
	return interval
}

// events returns those of all that were chosen.
func (c *compiler) events(chosen []any, all []program.Event, n *schema.Node) []program.Event {
	if len(chosen) == 0 {
		c.problems.Add(n.Span(), "events is empty, so nothing would count").Hint = "leave it out to count all"
	}
	var names []string
	for _, event := range all {
		names = append(names, string(event))
	}
	for i, event := range chosen {
		at := n
		if len(n.Items) == len(chosen) {
			at = n.Items[i]
		}
		if name := fmt.Sprint(event); !slices.Contains(names, name) {
			c.problems.Add(at.Span(), "unknown event %q", name).Hint = spelling.Suggest(name, names)
		}
	}
	return slices.DeleteFunc(all, func(event program.Event) bool { return !slices.Contains(chosen, any(string(event))) })
}
