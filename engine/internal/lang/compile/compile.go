// Package compile turns workflow documents into programs, and reports every problem that needs no cluster to find.
// It knows no particular step.
package compile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// Options are what compiling takes from outside the workflow.
type Options struct {
	Steps []step.Definition
	// Namespace is that of a workflow which names none. If it is empty too, the namespace is "default".
	Namespace string
	Params    []Param
}

// Load reads a source afresh and compiles its workflows. If any has a problem it returns none, and an error
// that prints them all and that [schema.Diagnostics] takes apart. An unreadable source gives a plain error.
func Load(from *source.Source, options Options) ([]*program.Program, error) {
	snapshot, err := from.Load()
	if err != nil {
		return nil, err
	}
	return Snapshot(snapshot, options)
}

// Snapshot is [Load] for a source that has been read. The programs are in the order of its workflows.
func Snapshot(snapshot *source.Snapshot, options Options) ([]*program.Program, error) {
	problems := &schema.Problems{}
	programs := compileAll(snapshot, options, problems, (*compiler).compile)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return programs, nil
}

func compileAll(snapshot *source.Snapshot, options Options, problems *schema.Problems, compile func(*compiler)) (programs []*program.Program) {
	seen := map[string]schema.Span{}
	for _, workflow := range snapshot.Workflows {
		c := newCompiler(options, workflow, problems)
		compile(c)
		programs = append(programs, c.program)
		if name, ok := given(workflow.Metadata.Origin, "name"); ok {
			if first, taken := seen[c.program.FullName()]; taken {
				problems.Add(name.Span(), "workflow %s is already defined at %s", c.program.FullName(), first.Start())
			}
			seen[c.program.FullName()] = name.Span()
		}
	}
	problems.Include(snapshot.Problems())
	return programs
}

// A compiler makes the program of one workflow.
type compiler struct {
	options  Options
	workflow source.Workflow
	program  *program.Program
	problems *schema.Problems
	warnings schema.Problems

	// badParams have no value, for a reason that has been reported, or as they are among unsetParams.
	badParams map[string]bool
	// hasSubjects is also true if a problem with the triggers leaves it open.
	hasSubjects bool
	// frame is the innermost list of steps that is being compiled.
	frame   *frame
	ordinal int
	// values counts what has been compiled, and env is that of what is computed at load.
	values    int
	env       *expression.Env
	stepFiles map[string]stepFile
	// unreadable holds the steps of which a problem hides what is inside.
	unreadable map[*program.Step]bool
	// contents holds what the workflow's files say, for the digest.
	contents map[string]bool
	// onces are those of the steps, or of the teardown, by path.
	onces map[string]*program.Step
	// inTeardown means that the steps at hand are the teardown's.
	inTeardown bool
	// pruneMeant holds the steps with prune: true.
	pruneMeant map[*program.Step]bool
	// storing holds each finally that the step at hand is in.
	storing []*storedFinally

	// opened holds the files that have been read. remote means that the step at hand may run in another cluster.
	opened map[mention]source.File
	remote bool
	// forCluster means that the workflow has compiled before, and is now being held against a cluster's schemas.
	forCluster bool

	// checker is nil except then and in a [Check], which alone leaves required params unset.
	checker     *typecheck.Checker
	unsetParams []string
	self        *typecheck.Type
	outputs     map[*program.Plugin]*typecheck.Type
}

func newCompiler(options Options, workflow source.Workflow, problems *schema.Problems) *compiler {
	return &compiler{
		options: options, workflow: workflow, problems: problems,
		program:    &program.Program{CRDs: workflow.CRDs, Definitions: options.Steps, Brake: brake.Default},
		pruneMeant: map[*program.Step]bool{},
		stepFiles:  map[string]stepFile{}, contents: map[string]bool{},
		unreadable: map[*program.Step]bool{}, badParams: map[string]bool{}, onces: map[string]*program.Step{},
		outputs: map[*program.Plugin]*typecheck.Type{},
		opened:  map[mention]source.File{},
		env:     &expression.Env{Budget: &expression.Budget{}},
	}
}

func (c *compiler) compile() {
	c.identity()
	// An unknown field beside spec may be one of its own, indented too little.
	c.workflow.Spec.Incomplete = c.workflow.Spec.Incomplete || c.workflow.Incomplete
	spec := c.workflow.Spec
	if spec.Node == nil || spec.Node.Kind != schema.Map {
		return
	}
	defer c.closeBudget(spec.Node)
	if !c.grow(valuesIn(spec.Node)-valuesIn(spec.Node.Get("files")), keySpan(c.workflow.Origin, "spec")) {
		return
	}
	c.params()
	base := c.baseContext()
	// The watched kinds are checked even if nothing reads self.
	base.TypeOfVariable("self")
	c.triggers(base)
	c.settings(base)

	if tookSteps := c.crons(base); !tookSteps {
		c.program.Steps = c.top(&frame{context: base, file: c.workflow.File}, spec.Steps)
	}
	c.traceInfluence()
	c.program.Onces, c.onces = c.onces, map[string]*program.Step{}
	c.program.TeardownOnces, c.inTeardown = c.onces, true
	c.program.Teardown = c.top(&frame{context: base, file: c.workflow.File, main: c.program.Steps}, spec.Teardown)
	if len(spec.Teardown) > 0 {
		c.needSubjects(keySpan(spec.Origin, "teardown"), "teardown")
	}
	hasCron := slices.ContainsFunc(spec.Triggers, func(t schema.Trigger) bool { return has(t.Origin, "cron") || has(t.Origin, "steps") })
	if len(spec.Steps)+len(spec.Teardown) == 0 && !hasCron && !unsure(spec.Origin, "steps", "teardown") {
		c.problems.Add(keySpan(c.workflow.Origin, "spec"), "a workflow needs steps or teardown")
	}

	slices.Sort(c.program.Finalizers)
	c.program.Finalizers = slices.Compact(c.program.Finalizers)
	spec.Node.Warn(&c.warnings)
	c.program.Warnings = c.warnings.Sorted()
	c.program.Digest, c.program.Decisions = c.digest(), c.decisions()
}

func (c *compiler) identity() {
	metadata := c.workflow.Metadata
	c.program.Name, c.program.Namespace = metadata.Name, cmp.Or(metadata.Namespace, c.options.Namespace, "default")
	c.program.Approvals = brake.ParseApprovals(metadata.Annotations[brake.ApprovalAnnotation])
	if name, ok := given(metadata.Origin, "name"); ok && len(validation.IsDNS1123Subdomain(metadata.Name)) > 0 {
		c.problems.Add(name.Span(), "%q is not a valid workflow name", metadata.Name).Hint =
			`use at most 253 lowercase letters, digits, "-" and ".", with a letter or digit at each end`
	}
	if namespace, ok := given(metadata.Origin, "namespace"); ok {
		c.checkNamespace(metadata.Namespace, namespace)
	}
}

func (c *compiler) checkNamespace(name string, at *schema.Node) {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		c.problems.Add(at.Span(), "%q is not a valid namespace", name).Hint =
			`use at most 63 lowercase letters, digits and "-", with a letter or digit at each end`
	}
}

// baseContext holds the variables that a step sees, other than steps and errors.
func (c *compiler) baseContext() template.Context {
	return template.Context{
		Problems: c.problems,
		Checker:  c.checker,
		Fixed:    c.program.Scope(c.env),
		Absent: map[string]string{
			"tick":     "tick exists only in the steps of a cron, and in its every",
			"previous": "previous exists only under once",
		},
		Refused: map[string]string{"randomString": "randomString is allowed only in a tick or under once"},
	}.Declare(
		template.Variable{Name: "self", BuiltIn: true, Subject: true, Check: c.checkSelf, Type: c.selfType},
		template.Variable{Name: "params", BuiltIn: true, Fixed: true, Check: c.checkParam, Unset: c.readsUnsetParam, Type: c.paramsType},
		template.Variable{Name: "workflow", BuiltIn: true, Fixed: true, Check: c.checkFields("workflow", "name", "namespace")},
	)
}

// checkFields refuses a field that a built-in variable lacks.
func (c *compiler) checkFields(variable string, fields ...string) func(template.Use) bool {
	return func(use template.Use) bool {
		if len(use.Path) == 0 || slices.Contains(fields, use.Path[0]) {
			return true
		}
		c.problems.Add(use.Span(1), "%s has no field %q", variable, use.Path[0]).Hint = spelling.Suggest(use.Path[0], fields)
		return false
	}
}

// digest leaves out where the files are, so that a workflow with spec.files equals one with the same files beside it.
func (c *compiler) digest() string {
	spec, _ := c.workflow.Spec.Node.Plain().(map[string]any)
	delete(spec, "files")
	hash := sha256.New()
	// Plain values always encode.
	_ = json.NewEncoder(hash).Encode([]any{c.program.FullName(), spec, c.program.CRDs, c.program.Params, slices.Sorted(maps.Keys(c.contents))})
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}
