package compile

import (
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/schema"
)

// Files returns the text of each file that a workflow reads with these params, as spec.files would hold it.
func Files(workflow source.Workflow, options Options) (map[string]string, error) {
	files := map[string]string{}
	workflow.File = workflow.File.Gathering(files)
	c := newCompiler(options, workflow, &schema.Problems{})
	c.compile()
	return files, c.problems.Err()
}
