package compile

import (
	"cmp"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// Resource compiles a Workflow resource, which always acts as a ServiceAccount. Its error is like that of [Load].
func Resource(object map[string]any, steps []step.Definition) (*program.Program, error) {
	problems := &schema.Problems{}
	workflow, ok := source.Resource(object, problems)
	if !ok {
		return nil, problems.Err()
	}
	c := newCompiler(Options{Steps: steps}, workflow, problems)
	c.compile()
	if err := problems.Err(); err != nil {
		return nil, err
	}
	c.program.ServiceAccount = cmp.Or(c.program.ServiceAccount, "default")
	return c.program, nil
}
