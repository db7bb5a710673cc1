package compile

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/schedule"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// crons compiles the cron triggers, and reports whether one of them took the workflow's steps for its own.
func (c *compiler) crons(base template.Context) (tookSteps bool) {
	spec, unnamed := c.workflow.Spec, map[string][]*program.Cron{}
	watches := slices.ContainsFunc(spec.Triggers, func(t schema.Trigger) bool { return has(t.Origin, "watch") })
	for _, trigger := range spec.Triggers {
		if trigger.Cron == nil {
			continue
		}
		cron := &program.Cron{Key: trigger.ID}
		if id, named := given(trigger.Origin, "id"); !named {
			when, _ := trigger.Node.Plain().(map[string]any)
			delete(when, "steps")
			cron.Key = "cron." + shortHash(when)
			unnamed[cron.Key] = append(unnamed[cron.Key], cron)
		} else if !validID.MatchString(trigger.ID) {
			c.problems.Add(id.Span(), "%q is not a valid id", trigger.ID).Hint = `use letters, digits, "_" and "-"`
		} else if slices.ContainsFunc(c.program.Crons, func(other *program.Cron) bool { return other.Key == trigger.ID }) {
			c.problems.Add(id.Span(), "another trigger has the id %q", trigger.ID)
		}
		context := base
		if loop, ok := trigger.Field("for"); ok {
			cron.For = context.Loop(loop.Value, "for")
			context = context.Within(cron.For)
		}
		if trigger.If != nil {
			cron.If = context.Condition(trigger.If, "if")
			context = context.Under(cron.If)
		}
		c.cronFields(context, trigger.Cron, cron)

		steps := trigger.Steps
		switch {
		case len(steps) > 0 || unsure(trigger.Origin, "steps"):
		case watches:
			c.problems.Add(keySpan(trigger.Origin, "cron"), "a cron beside a watch needs steps of its own").Hint =
				"to reconcile again after a while, give the watch a resync; to share steps, put them in a file"
		case len(spec.Steps) == 0 && !unsure(spec.Origin, "steps"):
			c.problems.Add(keySpan(trigger.Origin, "cron"), "a cron needs steps, its own or the workflow's")
		default:
			steps, tookSteps = spec.Steps, true
		}
		f := &frame{file: c.workflow.File, once: true, tick: true}
		f.context, cron.Reads = observe(c.firingContext(context, f))
		cron.Steps = c.top(f, steps)
		c.program.Crons, c.program.Durable = append(c.program.Crons, cron), true
	}
	for _, twins := range unnamed {
		taken := keys{}
		for _, cron := range twins {
			if cron.Leaves = leaves(cron.Steps); len(twins) > 1 {
				cron.Key = taken.numbered(cron.Key + "." + shortHash(cron.Leaves))
			}
		}
	}
	if len(c.program.Crons) > 0 && !watches && !tookSteps && len(spec.Steps) > 0 {
		c.problems.Add(keySpan(spec.Origin, "steps"), "these steps never run: there is no watch, and every cron has steps of its own")
	}
	return tookSteps
}

func (c *compiler) cronFields(context template.Context, written *schema.Cron, cron *program.Cron) {
	hasSchedule, hasEvery := has(written.Origin, "schedule"), has(written.Origin, "every")
	switch {
	case hasSchedule && hasEvery:
		c.problems.Add(keySpan(written.Origin, "every"), "a cron takes schedule or every, not both")
	case !hasSchedule && !hasEvery && !written.Incomplete:
		c.problems.Add(written.Node.Span(), "a cron needs schedule or every")
	case hasEvery && has(written.Origin, "timeZone"):
		c.problems.Add(keySpan(written.Origin, "timeZone"), "timeZone goes with schedule, not with every")
	}
	timeless := context.WithoutClock("a cron's fields cannot use %s(): the timer would be set anew each time it is looked at")
	var known schedule.Timer
	for _, name := range schedule.TimerFields {
		n, ok := given(written.Origin, name)
		if !ok {
			continue
		}
		fieldContext := timeless
		if name == "every" {
			fieldContext = withTick(timeless, c.checkFields("a tick that is still to come", "number"))
		}
		field := fieldContext.Input(n, name, nil)
		cron.Fields = append(cron.Fields, program.Binding{Name: name, Value: field})
		switch sketch := field.Sketch().(type) {
		case template.Unknown, partial.Maybe:
		default:
			if err := known.Set(name, sketch); err != nil {
				c.problems.Add(n.Span(), "%s: %v", name, err)
			}
		}
	}
}

// withTick declares tick, unless an author's variable hides it.
func withTick(context template.Context, check func(template.Use) bool) template.Context {
	if _, hidden := context.Lookup("tick"); hidden {
		return context
	}
	return context.Declare(template.Variable{Name: "tick", BuiltIn: true, Subject: true, Check: check})
}
