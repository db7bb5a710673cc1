package compile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// Options are what compiling takes from outside the workflow.
type Options struct {
	Steps []step.Definition
	// Namespace is that of a workflow which names none. If it is empty too, the namespace is "default".
	Namespace string
	Params    []Param
	// Claim, if set, gives the memory and the time. If it refuses some, the result must not be used.
	Claim *capacity.Claim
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
	programs := compileAll(snapshot, options, problems, func(c *compiler, _ []map[string]any) *program.Program { return c.compileToRun() })
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return programs, nil
}

// compileAll gives compile the CRDs of all the workflows' apis, since one workflow may use another's kind.
func compileAll(
	snapshot *source.Snapshot, options Options, problems *schema.Problems, compile func(c *compiler, apis []map[string]any) *program.Program,
) (programs []*program.Program) {
	seen := map[string]schema.Span{}
	compilers := lo.Map(snapshot.Workflows, func(w source.Workflow, _ int) *compiler { return newCompiler(options, w, problems) })
	apis := declareKinds(compilers)
	for i, workflow := range snapshot.Workflows {
		p := compile(compilers[i], apis)
		programs = append(programs, p)
		if name, ok := given(workflow.Metadata.Origin, "name"); ok {
			if first, taken := seen[p.FullName()]; taken {
				problems.Add(name.Span(), "workflow %s is already defined at %s", p.FullName(), first.Start())
			}
			seen[p.FullName()] = name.Span()
		}
	}
	problems.Include(snapshot.Problems())
	return programs
}

// Resource compiles a Workflow resource, which always acts as a ServiceAccount. Its error is like that of [Load].
func Resource(object map[string]any, options Options) (*program.Program, error) {
	problems := &schema.Problems{}
	workflow, ok := source.Resource(object, problems)
	if !ok {
		return nil, problems.Err()
	}
	c := newCompiler(options, workflow, problems)
	c.limits.env.Budget.Claim = options.Claim
	c.declareKind()
	p := c.compileToRun()
	if err := problems.Err(); err != nil {
		return nil, err
	}
	p.ServiceAccount = cmp.Or(p.ServiceAccount, "default")
	return p, nil
}

// Files returns the text of each file that a workflow reads with these params, as spec.files would hold it.
func Files(workflow source.Workflow, options Options) (map[string]string, error) {
	c, texts := newCompiler(options, workflow, &schema.Problems{}), map[string]string{}
	c.declareKind()
	c.compile()
	for _, folder := range c.files.folders {
		maps.Copy(texts, folder.Texts())
	}
	for _, file := range c.files.opened {
		texts[file.Route()] = file.Content()
	}
	return texts, c.problems.Err()
}

// CheckSteps refuses definitions that are malformed or share a name. The error has a line for each.
func CheckSteps(definitions []step.Definition) error {
	var errs []error
	seen := map[string]bool{}
	for _, definition := range definitions {
		err := input.Check(definition)
		switch {
		case len(validation.IsQualifiedName(definition.Name)) > 0:
			err = errors.New("a name is like apply-object or example.com/require-key")
		case seen[definition.Name]:
			err = errors.New("two definitions have this name")
		}
		seen[definition.Name] = true
		if err != nil {
			errs = append(errs, fmt.Errorf("step %q: %w", definition.Name, err))
		}
	}
	return errors.Join(errs...)
}

// Findings are all that is wrong with a source.
type Findings struct {
	// Programs are for showing, and must not be run. If there is a problem, only their names and params are complete.
	Programs           []*program.Program
	Problems, Warnings []*schema.Diagnostic
	// Unchecked are the kinds that have no schema, each as "apiVersion kind".
	Unchecked []string
}

// Check finds what [Load] would, except that a required param need not be given. It also checks paths and objects
// against the schemas of the built-in kinds, of crds and of each workflow's own CRDs. The error is for an unreadable
// source.
func Check(from *source.Source, options Options, crds []map[string]any) (Findings, error) {
	snapshot, err := from.Load()
	if err != nil {
		return Findings{}, err
	}
	var found Findings
	var problems, warnings, typeProblems, typeWarnings schema.Problems
	found.Programs = compileAll(snapshot, options, &problems, func(c *compiler, apis []map[string]any) *program.Program {
		c.checker, c.thorough = typecheck.NewChecker(kinds.NewCatalog(slices.Concat(crds, c.workflow.CRDs, apis))), true
		p := c.compile()
		c.checker.Report(&typeProblems, &typeWarnings)
		warnings.Include(c.warnings)
		found.Unchecked = append(found.Unchecked, c.checker.Unchecked()...)
		return p
	})
	found.Problems = problems.Sorted()
	found.Problems = append(found.Problems, apartFrom(found.Problems, typeProblems.Sorted())...)
	warnings.Include(&typeWarnings)
	found.Warnings = apartFrom(found.Problems, warnings.Sorted())
	return found, nil
}

// apartFrom drops the diagnostics that begin inside one of those known, and so likely follow from it.
func apartFrom(known, others []*schema.Diagnostic) []*schema.Diagnostic {
	before := func(a, b schema.Position) bool {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column)) < 0
	}
	return slices.DeleteFunc(others, func(d *schema.Diagnostic) bool {
		return slices.ContainsFunc(known, func(k *schema.Diagnostic) bool {
			return k.Start.File == d.Start.File && !before(d.Start, k.Start) && before(d.Start, k.End)
		})
	})
}
