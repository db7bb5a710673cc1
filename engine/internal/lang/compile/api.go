package compile

import (
	"cmp"
	"slices"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/ownkind"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// declareKind reads spec.api. It comes before compile, which checks the steps against the kind's CRD.
//
// The types of status fields follow from the steps, so those are compiled once more for that. Only the built-in kinds and
// the workflow's own count there, so that the CRD is the same for every command and in every cluster.
func (c *compiler) declareKind() {
	w := c.workflow
	if w.Spec.API == nil || w.Spec.API.Node == nil {
		return
	}
	owner := cmp.Or(w.Metadata.Namespace, c.options.Namespace, "default") + "/" + w.Metadata.Name
	c.kind = ownkind.Read(w.Spec.API, owner, c.problems, c.warnings)
	if !c.limits.grow(c.kind.Size(), keySpan(w.Spec.Origin, "api")) || !c.kind.Infers() {
		return
	}
	draft := newCompiler(c.options, w, &schema.Problems{})
	draft.kind, draft.files.opened, draft.files.folders = c.kind, c.files.opened, c.files.folders
	draft.checker = typecheck.NewChecker(kinds.NewCatalog(c.kind.CRDs()))
	draft.limits.env.Budget.Claim = c.limits.env.Budget.Claim
	draft.compile()
	c.kind.Infer(draft.statusTypes)
}

// declareKinds gives the CRDs that some workflows make of their api. It refuses two definitions of one kind.
func declareKinds(compilers []*compiler) (crds []map[string]any) {
	for _, c := range compilers {
		c.declareKind()
		for _, crd := range c.kind.CRDs() {
			sameKind := func(other map[string]any) bool {
				return kinds.ReadCRD(other).GroupKind == kinds.ReadCRD(crd).GroupKind ||
					value.String(other, "metadata", "name") == value.String(crd, "metadata", "name")
			}
			switch at := keySpan(c.workflow.Spec.Origin, "api"); {
			case slices.ContainsFunc(crds, sameKind):
				c.problems.Add(at, "another workflow's api defines %s too", c.kind.ID.Kind).Hint = "give one of them a watch instead"
			case slices.ContainsFunc(c.workflow.CRDs, sameKind):
				c.problems.Add(at, "a CustomResourceDefinition beside the workflow defines %s too", c.kind.ID.Kind).Hint = "remove one of them"
			}
			crds = append(crds, crd)
		}
	}
	return crds
}

// watchesItsAPI reports whether the workflow's own kind is its watch. That is so beside crons too, whose timers are then
// those of each subject.
func watchesItsAPI(spec schema.Spec) bool {
	return has(spec.Origin, "api") && !slices.ContainsFunc(spec.Triggers, func(t schema.Trigger) bool { return has(t.Origin, "watch") })
}

// addKind adds what follows from spec.api to a program that has its written watches and settings.
func (c *compiler) addKind(p *program.Program) {
	for _, crd := range c.kind.CRDs() {
		p.API, p.CRDs = &program.API{ID: c.kind.ID, CRD: crd}, append(slices.Clone(p.CRDs), crd)
		if watchesItsAPI(c.workflow.Spec) {
			p.Watches = append(p.Watches, c.kind.Watch())
		}
		if p.Ready == nil && slices.ContainsFunc(p.Watches, p.API.IsWatchedBy) {
			p.Ready = &program.ReadyCondition{Type: ownkind.Ready, Reason: defaultReadyReason, Implied: true}
		}
	}
}

// compileStatus compiles the status fields that have values, as if they came after the steps in f.
func (c *compiler) compileStatus(p *program.Program, steps *stepCompiler, f *frame) {
	if len(c.kind.Values()) == 0 || c.limits.exhausted() {
		return
	}
	steps.results.frame, c.statusTypes = f, map[*schema.Node]*typecheck.Type{}
	defer func() { steps.results.frame = nil }()
	var status program.Status
	for _, written := range c.kind.Values() {
		status = append(status, steps.statusField(f, written))
		if c.checker != nil {
			c.statusTypes[written.Node] = f.context.TypeOf(written.Node)
			c.fitStatus(written)
		}
	}
	if p.API == nil {
		return
	}
	p.API.Status = status
	if !slices.ContainsFunc(p.Watches, p.API.IsWatchedBy) && steps.params.allKnown() {
		c.problems.Add(keySpan(c.workflow.Spec.API.Origin, "status"), "this status is never set, as no %s is a subject", c.kind.ID.Kind).Hint =
			"add a watch of " + c.kind.ID.String()
	}
}

// fitStatus checks a value against the type that was given for it.
func (c *compiler) fitStatus(written ownkind.Value) {
	if written.Type == nil {
		c.checker.Escape(c.statusTypes[written.Node])
		return
	}
	wanted, _ := c.checker.Object(c.kind.ID).Field("status")
	for _, name := range written.Path {
		wanted, _ = wanted.Field(name)
	}
	c.checker.Fit(c.statusTypes[written.Node], wanted, written.Node.Span())
}

func (c *stepCompiler) statusField(f *frame, written ownkind.Value) *program.StatusField {
	field := &program.StatusField{Path: written.Path}
	if written.Type != nil {
		field.Schema, field.Borrows = written.Type.Plain(), written.Type.Borrows()
	}
	context, reads := observe(f.context)
	end := c.results.beginReader(&program.Step{})
	field.Value = context.Binding(written.Node, "api."+field.Name())
	field.Sources = slices.Clone(c.results.read)
	for _, s := range slices.Backward(f.done) {
		awaited := s.ID != "" && s.Continue && (reads.AllResults || reads.Results[s.ID])
		for _, name := range letNames(s) {
			awaited = awaited || reads.Variables[name]
			// A let that may be skipped leaves the name its earlier meaning, but that one has run before it.
			delete(reads.Variables, name)
		}
		if awaited {
			field.Sources = append(field.Sources, s)
		}
	}
	field.ReadsErrors = reads.Errors
	last := 0
	for _, s := range field.Sources {
		last = max(last, s.Ordinal)
	}
	end(last)
	return field
}

func letNames(s *program.Step) (names []string) {
	if s.Let != nil {
		for _, binding := range s.Let.Bindings {
			names = append(names, binding.Name)
		}
	}
	return names
}
