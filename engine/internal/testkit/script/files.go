package script

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/internal/textfile"
)

// hereVariable names the folder in which the script lies. Without it, a script has only its own files.
const hereVariable = "HERE"

// files finds and reads what a script names.
type files struct{ ts *testscript.TestScript }

// path finds a file or folder among the script's own, and else beside the script.
func (c files) path(arg string) string {
	own, here := c.ts.MkAbs(arg), c.ts.Getenv(hereVariable)
	if here == "" || filepath.IsAbs(arg) {
		return own
	}
	inWork, _ := filepath.Rel(c.ts.Getenv("WORK"), own) // Both are absolute.
	if beside := filepath.Join(here, arg); exists(beside) && (!filepath.IsLocal(inWork) || !exists(own)) {
		return beside
	}
	return own
}

// workflowPath is like path, but "." means the script's folder unless the script itself holds a workflow.
func (c files) workflowPath(arg string) string {
	if here := c.ts.Getenv(hereVariable); here != "" && filepath.Clean(arg) == "." && !holdsWorkflow(c.path(arg)) {
		return here
	}
	return c.path(arg)
}

func holdsWorkflow(folder string) bool {
	from, err := source.Open(folder, nil)
	if err == nil {
		_, err = from.Load()
	}
	return err == nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c files) isFile(arg string) bool { return exists(c.path(arg)) }

func (c files) readFile(arg string) string {
	path := c.path(arg)
	if u := c.updater(); u != nil {
		u.reading[path] = true
	}
	// To YAML a lone CR ends a line too.
	return strings.ReplaceAll(textfile.Decode([]byte(c.ts.ReadFile(path))), "\r", "\n")
}

// objectFiles gives the path of a file, or those of a folder's YAML and JSON files.
func (c files) objectFiles(arg string) (paths []string) {
	path := c.path(arg)
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}
	for _, entry := range entries {
		if textfile.IsManifest(entry.Name()) {
			paths = append(paths, filepath.Join(path, entry.Name()))
		}
	}
	return paths
}

func (c files) fileOrText(arg string) string {
	if c.isFile(arg) {
		return c.readFile(arg)
	}
	return arg
}
