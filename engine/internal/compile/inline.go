package compile

import (
	"path/filepath"

	"flowd.dev/flowd/engine/internal/source"
	"flowd.dev/flowd/schema"
)

// Files returns the text of each file that a workflow reads with these params, as spec.files would hold it.
func Files(workflow source.Workflow, options Options) (map[string]string, error) {
	c := newCompiler(options, workflow, &schema.Problems{})
	// The whole workflow gathers its files as a finally does.
	all := &storedFinally{folder: filepath.Dir(workflow.File.ID()), Files: map[string]string{}}
	c.storing = append(c.storing, all)
	c.compile()
	return all.Files, c.problems.Err()
}
