package compile

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/schedule"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

func compileCrons(c template.Context, workflow source.Workflow, steps *stepCompiler) (crons []*program.Cron) {
	spec := workflow.Spec
	hasWatch := has(spec.Origin, "api") || slices.ContainsFunc(spec.Triggers, func(t schema.Trigger) bool { return has(t.Origin, "watch") })
	wakes := slices.ContainsFunc(spec.Triggers, wakesReconcile)
	for _, trigger := range spec.Triggers {
		if trigger.Cron == nil {
			continue
		}
		cron := &program.Cron{Key: cronKey(c, trigger, crons), Written: &trigger}
		f := &frame{surroundings: surroundings{file: workflow.File, once: true, tick: true}}
		f.context, cron.For, cron.If = loopAndCondition(c, trigger.Origin, trigger.If)
		cronFields(f.context, trigger.Cron, cron)
		written := trigger.Steps
		switch at := keySpan(trigger.Origin, "cron"); {
		case len(written) > 0 || unsure(trigger.Origin, "steps"):
		case watchesItsAPI(spec):
			c.Problems.Add(at, "a cron beside an api needs steps of its own").Hint = "they tick for each subject, and spec.steps reconcile it"
		case hasWatch:
			c.Problems.Add(at, "a cron beside a watch needs steps of its own").Hint =
				"to reconcile again after a while, give the watch a resync; to share steps, put them in a file"
		case wakes:
			c.Problems.Add(at, "a cron beside a webhook that wakes the reconcile needs steps of its own").Hint = "to share steps, put them in a file"
		case len(spec.Steps) == 0 && !unsure(spec.Origin, "steps"):
			c.Problems.Add(at, "a cron needs steps, its own or the workflow's")
		default:
			written, cron.RunsWorkflowSteps = spec.Steps, true
		}
		f.context, cron.Reads = observe(f.firing(f.context))
		cron.Steps = steps.top(f, written)
		crons = append(crons, cron)
	}
	separateUnnamed(crons)
	ticks := len(crons) > 0 || slices.ContainsFunc(spec.Triggers, func(t schema.Trigger) bool { return has(t.Origin, "webhook") })
	if ticks && !hasWatch && !wakes && !runWorkflowSteps(crons) && len(spec.Steps) > 0 {
		c.Problems.Add(keySpan(spec.Origin, "steps"),
			"these steps never run: there is no watch, and every trigger has steps of its own")
	}
	return crons
}

func runWorkflowSteps(crons []*program.Cron) bool {
	return slices.ContainsFunc(crons, func(cron *program.Cron) bool { return cron.RunsWorkflowSteps })
}

// cronKey is the trigger's id, or else a hash of all its fields but the steps.
func cronKey(c template.Context, trigger schema.Trigger, earlier []*program.Cron) string {
	switch id, named := given(trigger.Origin, "id"); {
	case !named:
		when, _ := trigger.Node.Plain().(map[string]any)
		delete(when, "steps")
		return "cron." + shortHash(when)
	case !validID.MatchString(trigger.ID):
		c.Problems.Add(id.Span(), "%q is not a valid id", trigger.ID).Hint = `use letters, digits, "_" and "-"`
	case slices.ContainsFunc(earlier, func(other *program.Cron) bool { return other.Key == trigger.ID }):
		c.Problems.Add(id.Span(), "another trigger has the id %q", trigger.ID)
	}
	return trigger.ID
}

// separateUnnamed fills in the Leaves of each cron that has no id, and uses them to tell apart those with one key.
func separateUnnamed(crons []*program.Cron) {
	uses, taken := map[string]int{}, keys{}
	for _, cron := range crons {
		uses[cron.Key]++
	}
	for _, cron := range crons {
		if _, named := given(cron.Written.Origin, "id"); named {
			continue
		}
		if cron.Leaves = leaves(cron.Steps); uses[cron.Key] > 1 {
			cron.Key = taken.numbered(cron.Key + "." + shortHash(cron.Leaves))
		}
	}
}

func cronFields(c template.Context, written *schema.Cron, cron *program.Cron) {
	hasSchedule, hasEvery := has(written.Origin, "schedule"), has(written.Origin, "every")
	switch {
	case hasSchedule && hasEvery:
		c.Problems.Add(keySpan(written.Origin, "every"), "a cron takes schedule or every, not both")
	case !hasSchedule && !hasEvery && !written.Incomplete:
		c.Problems.Add(written.Node.Span(), "a cron needs schedule or every")
	case hasEvery && has(written.Origin, "timeZone"):
		c.Problems.Add(keySpan(written.Origin, "timeZone"), "timeZone goes with schedule, not with every")
	}
	timeless := c.WithoutClock(
		"a cron's fields cannot use %s(): the timer would be set anew each time it is looked at")
	var known schedule.Timer
	for _, name := range schedule.TimerFields {
		n, ok := given(written.Origin, name)
		if !ok {
			continue
		}
		fieldContext := timeless
		if name == "every" {
			fieldContext = withTick(timeless, checkFields(c, "a tick that is still to come", "number"))
		}
		field := fieldContext.Input(n, name, nil)
		cron.Fields = append(cron.Fields, program.Binding{Name: name, Value: field})
		switch sketch := field.Sketch().(type) {
		case template.Unknown, partial.Maybe:
		default:
			if err := known.Set(name, sketch); err != nil {
				c.Problems.Add(n.Span(), "%s: %v", name, err)
			}
		}
	}
}
