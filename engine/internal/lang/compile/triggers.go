package compile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// compileWatches checks the kind of each trigger, and compiles the watches. hasSubjects is also true if a problem
// leaves that open.
func compileWatches(
	c template.Context, workflow *schema.Workflow, paramsKnown bool,
) (watches []program.Watch, hasSubjects bool) {
	spec := workflow.Spec
	if len(spec.Triggers) == 0 && !has(spec.Origin, "api") && !unsure(spec.Origin, "triggers") {
		c.Problems.Add(keySpan(workflow.Origin, "spec"), "a workflow needs at least one trigger").Hint =
			"add triggers: [{watch: {apiVersion: …, kind: …}}]"
	}
	subjectless := 0
	for _, trigger := range spec.Triggers {
		switch {
		case has(trigger.Origin, "cron") && has(trigger.Origin, "watch"):
			c.Problems.Add(keySpan(trigger.Origin, "cron"), "a trigger is a watch or a cron, not both").Hint =
				`begin another trigger with "- "`
		case has(trigger.Origin, "webhook") && (has(trigger.Origin, "cron") || has(trigger.Origin, "watch")):
			c.Problems.Add(keySpan(trigger.Origin, "webhook"), "a webhook is a trigger by itself").Hint =
				`begin another trigger with "- "`
		case has(trigger.Origin, "cron"), has(trigger.Origin, "webhook"):
			subjectless++
		case trigger.Watch != nil:
			refuseCronFields(c, trigger)
			watch := compileWatch(c, trigger.Watch, paramsKnown)
			watches = append(watches, watch)
			if watch.Coalesce {
				subjectless++
			}
		case trigger.Node != nil && !unsure(trigger.Origin, "watch"):
			c.Problems.Add(trigger.Node.Span(), "a trigger needs watch, cron or webhook")
		}
	}
	return watches, watchesItsAPI(spec) || subjectless == 0 || subjectless < len(spec.Triggers)
}

func refuseCronFields(c template.Context, trigger schema.Trigger) {
	hints := map[string]string{"if": `a watch has "where"`, "steps": "a watch runs spec.steps; check the indentation"}
	for _, name := range []string{"id", "if", "for", "steps"} {
		if has(trigger.Origin, name) {
			c.Problems.Add(keySpan(trigger.Origin, name), "a watch takes no %q", name).Hint = hints[name]
		}
	}
}

var (
	validAPIVersion = lazyregexp.New(`^(v1|[a-z0-9][a-z0-9.-]*/[a-z][a-z0-9-]*)$`)
	validKind       = lazyregexp.New(`^[A-Za-z][A-Za-z0-9-]*$`)
)

func compileWatch(c template.Context, written *schema.Watch, paramsKnown bool) program.Watch {
	watch := program.Watch{
		APIVersion: watchName(c, written.APIVersion, "apiVersion", validAPIVersion,
			"write v1, or group/version as in apps/v1"),
		Kind:     watchName(c, written.Kind, "kind", validKind, "write it as in a manifest, like ConfigMap"),
		Selector: selector(c, written.Selector),
		Events:   []program.Event{program.Create, program.Update, program.Delete},
		Written:  written,
	}
	watch.Namespace, _ = setting[string](c, written.Namespace, "namespace")
	checkNamespace(c.Problems, watch.Namespace, written.Namespace)
	if written.Where != nil {
		timeless := c.WithoutClock(
			"where cannot use %s(): a subject would start or stop matching with no event; test it in a step's if")
		watch.Where = timeless.Condition(written.Where, "where")
	}
	watch.Resync, watch.Debounce = interval(c, written.Resync, "resync"), interval(c, written.Debounce, "debounce")
	before := c.Problems.Len()
	watch.Coalesce, _ = setting[bool](c, written.Coalesce, "coalesce")
	certain := c.Problems.Len() == before && paramsKnown && !unsure(written.Origin, "coalesce")
	if chosen, ok := setting[[]any](c, written.Events, "events"); ok {
		watch.Events = events(c, chosen, watch.Events, written.Events)
		if !watch.Coalesce && certain {
			c.Problems.Add(keySpan(written.Origin, "events"), "events needs coalesce: true").Hint =
				"a subject is reconciled on every change; teardown runs when it goes"
		}
	}
	return watch
}

func watchName(c template.Context, n *schema.Node, field string, valid *lazyregexp.Regexp, hint string) string {
	computed, ok := c.Constant(n, field)
	name, _ := computed.(string)
	if ok && !valid.MatchString(name) {
		c.Problems.Add(n.Span(), "%q is not a valid %s", cmp.Or(name, n.Written()), field).Hint = hint
	}
	return name
}

func selector(c template.Context, n *schema.Node) labels.Selector {
	computed, ok := c.Constant(n, "selector")
	if !ok || computed == value.Omit {
		return labels.Everything()
	}
	selector, err := object.Selector(computed)
	if err != nil {
		c.Problems.Add(n.Span(), "selector: %v", err)
	}
	return selector
}

func interval(c template.Context, n *schema.Node, field string) time.Duration {
	computed, ok := constant(c, n, field)
	if !ok {
		return 0
	}
	interval, err := value.PositiveDuration(computed)
	if err != nil {
		c.Problems.Add(n.Span(), "%s must be a duration above zero", field).Hint = "write it as in 30s, 5m or 1d"
	}
	return interval
}

// events returns those of all that were chosen.
func events(c template.Context, chosen []any, all []program.Event, n *schema.Node) []program.Event {
	if len(chosen) == 0 {
		c.Problems.Add(n.Span(), "events is empty, so nothing would count").Hint = "leave it out to count all"
	}
	names := lo.Map(all, func(event program.Event, _ int) string { return string(event) })
	for i, event := range chosen {
		if name := fmt.Sprint(event); !slices.Contains(names, name) {
			c.Problems.Add(itemSpan(n, chosen, i), "unknown event %q", name).Hint = spelling.Suggest(name, names)
		}
	}
	return slices.DeleteFunc(all, func(event program.Event) bool { return !slices.Contains(chosen, any(string(event))) })
}
