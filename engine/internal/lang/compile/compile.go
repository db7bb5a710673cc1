// Package compile turns workflow documents into programs, and reports every problem that needs no cluster to find.
// It knows no particular step.
//
// The parts of a document that are computed at load (triggers, settings, a step's control fields) are compiled by
// plain functions of a template.Context. What has to be remembered has a type of its own: params, files, limits, library,
// results (which step an id means) and objectChecker. A stepCompiler uses those to compile lists of steps, and
// traceInfluence and traceOrigins then analyse the finished steps.
package compile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/ownkind"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// A compiler makes the program of one workflow. It hands each part of the document to the code that knows that part.
type compiler struct {
	options            Options
	workflow           source.Workflow
	problems, warnings *schema.Problems
	limits             *limits
	files              *files
	// checker is nil except in a [Check], and when a program is checked against a cluster's schemas.
	checker *typecheck.Checker
	// thorough is true in a [Check].
	thorough bool
	// base is the context that the workflow's triggers and steps begin with.
	base template.Context
	// kind is nil unless the workflow has an api. statusTypes are those of its status values, if there is a checker.
	kind        *ownkind.Kind
	statusTypes map[*schema.Node]*typecheck.Type
}

func newCompiler(options Options, workflow source.Workflow, problems *schema.Problems) *compiler {
	warnings := &schema.Problems{}
	return &compiler{
		options: options, workflow: workflow, problems: problems, warnings: warnings,
		limits: &limits{problems: problems, env: &expression.Env{Budget: &expression.Budget{}}},
		files: &files{
			problems: problems, warnings: warnings,
			opened: map[mention]source.File{}, parsed: map[string]stepFile{}, contents: map[string]bool{},
			texts: map[string]*schema.Node{}, folders: map[mention]source.Folder{},
		},
	}
}

func (c *compiler) compile() *program.Program {
	w := c.workflow
	p := compileMetadata(c.problems, w.Metadata, c.options.Namespace)
	p.CRDs, p.Definitions, p.Params = w.CRDs, c.options.Steps, map[string]any{}
	// An unknown field beside spec may be one of spec's own, indented too little.
	w.Spec.Incomplete = w.Spec.Incomplete || w.Incomplete
	spec := w.Spec
	if spec.Node == nil || spec.Node.Kind != schema.Map {
		return p
	}
	defer c.limits.closeBudget(spec.Node)
	if !c.limits.grow(valuesIn(spec.Node)-valuesIn(spec.Node.Get("files")), keySpan(w.Origin, "spec")) {
		return p
	}
	steps := c.newStepCompiler(p)
	steps.params.compile(steps.base)
	steps.base.Functions = steps.library.ofWorkflow(steps.base, surroundings{file: w.File}, spec)
	base := steps.base
	c.base = base
	called := steps.library.storing(base.Functions)
	p.Watches, steps.hasSubjects = compileWatches(base, w.Workflow, steps.params.allKnown())
	if functions := called(); functions != nil {
		text, _ := json.Marshal(functions) // Plain values always encode.
		p.WatchFunctions = string(text)
	}
	steps.connections = readConnections(c.problems, spec)
	p.Connections = steps.allConnections()
	compileSettings(base, spec, p, steps.hasSubjects)
	c.addKind(p)
	steps.objects.checkReady(spec, p)
	p.Crons = compileCrons(base, w, steps)
	compileWebhooks(base, w, steps, p)

	p.Onces, p.TeardownOnces = map[string]*program.Step{}, map[string]*program.Step{}
	if !runWorkflowSteps(p.Crons) {
		reconcile := &frame{surroundings: surroundings{file: w.File, onces: p.Onces}, context: base}
		p.Steps = steps.top(reconcile, spec.Steps)
		c.compileStatus(p, steps, reconcile)
	}
	if !c.limits.exhausted() {
		traceInfluence(p, c.problems)
	}
	teardown := surroundings{file: w.File, onces: p.TeardownOnces, teardown: true, memory: &memory{steps: p.Steps, onces: p.Onces}}
	p.Teardown = steps.top(&frame{surroundings: teardown, context: base}, spec.Teardown)
	p.Recalled = teardown.memory.recalled()
	if len(spec.Teardown) > 0 {
		needSubjects(base, steps.hasSubjects, keySpan(spec.Origin, "teardown"), "teardown")
	}
	steps.library.checkUncalled()
	c.needSteps()
	if !c.limits.exhausted() {
		traceOrigins(p)
	}

	summarize(p, steps.finalizers)
	if c.checker != nil {
		c.checker.WarnIfCutShort(keySpan(w.Origin, "spec"))
	}
	spec.Node.Warn(c.warnings)
	p.Warnings, p.Digest = c.warnings.Sorted(), c.digest(p)
	c.offerRecompiling(p)
	return p
}

// newStepCompiler is for a program that has its name, and the map that holds or will hold its params.
func (c *compiler) newStepCompiler(p *program.Program) *stepCompiler {
	params := &params{
		problems: c.problems, workflow: p.Name, spec: c.workflow.Spec, flags: c.options.Params,
		mayBeUnset: c.checker != nil, values: p.Params, valueless: map[string]bool{},
	}
	objects := newObjectChecker(c.checker, c.files.frozen, c.workflow.Spec.Triggers)
	objects.thorough = c.thorough
	if c.checker != nil && c.kind.CRDs() != nil && watchesItsAPI(c.workflow.Spec) {
		objects.self = c.checker.Object(c.kind.ID)
	}
	return &stepCompiler{
		problems: c.problems, definitions: c.options.Steps, base: baseContext(p, c.limits.env, params, objects),
		params: params, limits: c.limits, files: c.files, library: newLibrary(c), objects: objects,
		results: results{
			problems: c.problems, unreadable: map[*program.Step]bool{}, types: map[*program.Plugin]*typecheck.Type{},
			declared: map[*program.File]*typecheck.Type{}, lets: map[*program.Let]*typecheck.Type{},
			groups: map[*program.Step]*typecheck.Type{},
		},
	}
}

func (c *compiler) needSteps() {
	spec := c.workflow.Spec
	mayHaveSteps := func(t schema.Trigger) bool {
		return has(t.Origin, "cron") || has(t.Origin, "webhook") || has(t.Origin, "steps")
	}
	if len(spec.Steps)+len(spec.Teardown)+len(c.kind.Values()) == 0 && !slices.ContainsFunc(spec.Triggers, mayHaveSteps) &&
		!unsure(spec.Origin, "steps", "teardown") {
		c.problems.Add(keySpan(c.workflow.Origin, "spec"), "a workflow needs steps or teardown")
	}
}

// summarize fills in what a program says of all its steps together.
func summarize(p *program.Program, finalizers []string) {
	p.Finalizers = slices.Compact(slices.Sorted(slices.Values(finalizers)))
	p.Durable = len(p.Crons)+len(p.Webhooks) > 0
	for _, s := range program.AllSteps(p) {
		p.Elsewhere = p.Elsewhere || s.Cluster != nil
		p.OwnsThings = p.OwnsThings || s.Plugin != nil && s.Plugin.Definition.NewThing != nil
		p.Durable = p.Durable || p.OwnsThings || s.Cluster != nil || s.Once != nil || s.Timeout != nil ||
			s.Plugin != nil && s.Plugin.Input != nil && s.Plugin.Input.SetsFields()
	}
}

// digest leaves out where the files are, so that a workflow with spec.files equals one with the same files beside it.
func (c *compiler) digest(p *program.Program) string {
	spec, _ := c.workflow.Spec.Node.Plain().(map[string]any)
	delete(spec, "files")
	hash := sha256.New()
	contents := slices.Sorted(maps.Keys(c.files.contents))
	// Plain values always encode.
	_ = json.NewEncoder(hash).Encode([]any{p.FullName(), spec, p.CRDs, p.Params, contents})
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// offerRecompiling sets the program's Decisions and Context. Each compiles the workflow again, so that a program need not
// keep its compiler. They use the files as they were read the first time.
func (c *compiler) offerRecompiling(p *program.Program) {
	options, workflow, kind, opened, folders := c.options, c.workflow, c.kind, c.files.opened, c.files.folders
	// Compiling writes to the document, and several shards may ask at once.
	var compiling sync.Mutex
	recompile := func(checker *typecheck.Checker) *compiler {
		again := newCompiler(options, workflow, &schema.Problems{})
		again.kind, again.checker, again.files.opened, again.files.frozen = kind, checker, opened, true
		again.files.folders = folders
		claim := options.Claim.Again()
		defer claim.End()
		again.limits.env.Budget.Claim = claim
		again.compile()
		if checker != nil {
			claim.Work(checker.Cost())
		}
		return again
	}
	p.Decisions = func(catalog *kinds.Catalog) *typecheck.Decisions {
		compiling.Lock()
		defer compiling.Unlock()
		return recompile(typecheck.NewChecker(catalog)).checker.Decisions()
	}
	p.Context = func() template.Context {
		compiling.Lock()
		defer compiling.Unlock()
		again := recompile(nil)
		again.limits.env.Budget = &expression.Budget{}
		return again.base
	}
}

// has reports whether a field was written, soundly or not.
func has(part schema.Origin, name string) bool {
	_, written := part.Field(name)
	return written
}

// given returns the value of a field that was written and not refused, and else nil.
func given(part schema.Origin, name string) (*schema.Node, bool) {
	if entry, written := part.Field(name); written && entry.Value.Kind != schema.Invalid {
		return entry.Value, true
	}
	return nil, false
}

// unsure reports whether one of these fields may only seem to be missing, because of a problem that has been reported.
func unsure(part schema.Origin, names ...string) bool {
	return part.Incomplete || slices.ContainsFunc(names, func(name string) bool {
		_, sound := given(part, name)
		return has(part, name) && !sound
	})
}

// keySpan returns the place of the name of a field that was written.
func keySpan(part schema.Origin, name string) schema.Span {
	entry, _ := part.Field(name)
	return entry.Key.Span()
}
