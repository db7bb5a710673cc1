package compile

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// loopAndCondition compiles the `for` and `if` of a step or a cron, and returns the context of what they govern.
func loopAndCondition(
	c template.Context, written schema.Origin, test *schema.Node,
) (_ template.Context, loop *template.Loop, condition *template.Condition) {
	if head, ok := written.Field("for"); ok {
		loop = c.Loop(head.Value, "for")
		c = c.Within(loop)
	}
	if test != nil {
		condition = c.Condition(test, "if")
		c = c.Under(condition)
	}
	return c, loop, condition
}

// compileControl compiles the fields that any step may have. It makes f the frame of what the step does.
func compileControl(f *frame, s *program.Step, paramsKnown bool) {
	written := s.Written
	f.context, s.For, s.If = loopAndCondition(f.context, written.Origin, written.If)
	compileReason(f.context, s)
	f.context.Guarded = f.context.Guarded || s.Continue && has(written.Origin, "let")
	if written.Prune != nil {
		meant, known := setting[bool](f.context, written.Prune, "prune")
		// A check must hold for any value of a required param.
		s.PruneMeant = meant || !known && !paramsKnown
	}
	compileAfter(f, s)
	compileOnce(f, s)
	compileTimeout(f.context, s)
	compileCluster(f.context, s)
}

func compileReason(c template.Context, s *program.Step) {
	n := s.Written.Reason
	if n == nil {
		return
	}
	s.Reason = c.Input(n, "reason", nil)
	switch reason := s.Reason.Sketch().(type) {
	case nil, template.Unknown:
	case string:
		checkReason(c, reason, n)
	default:
		c.Problems.Add(n.Span(), "reason must be a string, not %s", input.TypeName(reason))
	}
}

func compileAfter(f *frame, s *program.Step) {
	const waitHint = "wait for it in a step of its own, before this one"
	c, written := f.context, s.Written
	if written.After == nil {
		return
	}
	s.After = c.Condition(written.After, "after")
	// Only a plain reconcile comes back to a step, so anywhere else "not yet" would mean never.
	switch at := keySpan(written.Origin, "after"); {
	case f.tick:
		c.Problems.Add(at, "after is for a reconcile, and a tick does not run a step again").Hint = waitHint
	case f.once:
		c.Problems.Add(at, "after is for a reconcile, and under once a step is not run again").Hint =
			"put it beside once, or " + waitHint
	case f.teardown:
		c.Problems.Add(at, "after is for a reconcile, and a teardown would end without the objects").Hint = waitHint
	}
}

// compileOnce makes f the frame of what runs under it.
func compileOnce(f *frame, s *program.Step) {
	c, written := f.context, s.Written
	n, sound := given(written.Origin, "once")
	if !has(written.Origin, "once") || sound && n.Plain() == false {
		return
	}
	at := keySpan(written.Origin, "once")
	s.Once = &program.Once{Path: f.path, InLoop: f.looped}
	switch {
	case f.once:
		c.Problems.Add(at, "once is for a reconcile, and this step is already in a tick or under once")
	case s.ID == "" && !unsure(written.Origin, "id"):
		c.Problems.Add(at, "once needs an id").Hint = "the id is what flowd remembers the step by"
	case f.onces[f.path] != nil && s.ID != "":
		c.Problems.Add(at, "another step with once is also remembered as %q", f.path).Hint =
			"give this step, or a group around it, an id of its own"
	default:
		f.onces[f.path] = s
	}
	if sound && n.Plain() != true {
		s.Once.Value = f.context.Binding(n, "once")
	}
	f.once = true
	f.context, s.Once.Reads = observe(f.firing(f.context))
	if _, hidden := f.context.Lookup("previous"); !hidden {
		f.context = f.context.Declare(template.Variable{Name: "previous"})
	}
	// A once finishes with the params that it began with, so nothing may be computed at load from the current ones.
	f.context.Guarded = true
}

func compileTimeout(c template.Context, s *program.Step) {
	written := s.Written
	if written.Timeout == nil {
		return
	}
	s.Timeout = c.Input(written.Timeout, "timeout", nil)
	switch sketch := s.Timeout.Sketch().(type) {
	case nil, template.Unknown, partial.Maybe:
	default:
		if _, err := value.PositiveDuration(sketch); err != nil {
			c.Problems.Add(written.Timeout.Span(), "timeout: %v", err)
		}
	}
}

const clusterHint = "write cluster: {secret: {namespace: …, name: …, key: …}}"

// compileCluster compiles a step's `cluster`, and checks as much of it as is literal.
func compileCluster(c template.Context, s *program.Step) {
	written := s.Written
	n, sound := given(written.Origin, "cluster")
	if !sound {
		return
	}
	if has(written.Origin, "let") {
		c.Problems.Add(keySpan(written.Origin, "cluster"), "cluster goes with uses or steps, not with let")
	}
	s.Cluster = c.Input(n, "cluster", nil)
	outer := literalMap(c, n, s.Cluster.Sketch(), "cluster", "secret")
	if outer["secret"] == nil || n.Get("secret") == nil {
		return
	}
	secret := literalMap(c, n.Get("secret"), outer["secret"], "cluster.secret", "name", "namespace", "key")
	for _, entry := range n.Get("secret").Entries {
		switch field := secret[entry.Key.Written()].(type) {
		case nil, string, template.Unknown, partial.Maybe:
		default:
			c.Problems.Add(entry.Value.Span(), "cluster.secret.%s must be a string, not %s",
				entry.Key.Written(), input.TypeName(field))
		}
	}
}

// literalMap returns a sketch whose keys are all known, having checked them. The first field is required.
func literalMap(c template.Context, n *schema.Node, sketch any, path string, fields ...string) map[string]any {
	switch sketch := sketch.(type) {
	case nil, template.Unknown, partial.Maybe:
	case map[string]any:
		if partial.IsOpen(sketch) {
			return nil
		}
		before := c.Problems.Len()
		for _, entry := range n.Entries {
			if key := entry.Key.Written(); sketch[key] != nil && !slices.Contains(fields, key) {
				c.Problems.Add(entry.Key.Span(), "%s has no field %q", path, key).Hint = spelling.Suggest(key, fields)
			}
		}
		if sketch[fields[0]] == nil && c.Problems.Len() == before {
			c.Problems.Add(n.Span(), "%s needs %s", path, fields[0]).Hint = clusterHint
		}
		return sketch
	default:
		c.Problems.Add(n.Span(), "%s must be a map, not %s", path, input.TypeName(sketch)).Hint = clusterHint
	}
	return nil
}
