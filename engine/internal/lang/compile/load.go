package compile

import (
	"cmp"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/step"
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

func compileAll(
	snapshot *source.Snapshot, options Options, problems *schema.Problems, compile func(*compiler) *program.Program,
) (programs []*program.Program) {
	seen := map[string]schema.Span{}
	for _, workflow := range snapshot.Workflows {
		p := compile(newCompiler(options, workflow, problems))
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
func Resource(object map[string]any, steps []step.Definition) (*program.Program, error) {
	problems := &schema.Problems{}
	workflow, ok := source.Resource(object, problems)
	if !ok {
		return nil, problems.Err()
	}
	p := newCompiler(Options{Steps: steps}, workflow, problems).compile()
	if err := problems.Err(); err != nil {
		return nil, err
	}
	p.ServiceAccount = cmp.Or(p.ServiceAccount, "default")
	return p, nil
}

// Files returns the text of each file that a workflow reads with these params, as spec.files would hold it.
func Files(workflow source.Workflow, options Options) (map[string]string, error) {
	files := map[string]string{}
	workflow.File = workflow.File.Gathering(files)
	c := newCompiler(options, workflow, &schema.Problems{})
	c.compile()
	return files, c.problems.Err()
}
