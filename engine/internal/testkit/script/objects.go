package script

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/internal/textfile"
)

// objects finds what a command names in one cluster.
type objects struct {
	call
	*cluster
}

// A target is an object that a command names, in a file or as KIND NAME.
type target struct {
	resource kube.Resource
	key      kube.Key
	// content is the object, patch or pattern that goes with it, if any.
	content map[string]any
}

// inFiles reports whether the arguments, of which there is at least one, have the form FILE... and not KIND NAME.
func (c objects) inFiles(args []string) bool {
	return len(args) == 1 || !slices.ContainsFunc(args, func(arg string) bool { return !c.isFile(arg) })
}

// readObjects ends the script on a mistake. If it returned an error, a line with "!" would wrongly pass.
func (c objects) readObjects(args []string) []map[string]any {
	var all []map[string]any
	for _, arg := range args {
		before := len(all)
		for _, path := range c.objectFiles(arg) {
			found, err := parseObjects(filepath.Base(path), c.readFile(path))
			c.ts.Check(err)
			all = append(all, found...)
		}
		if len(all) == before {
			c.ts.Fatalf("%s holds no object", arg)
		}
	}
	return all
}

func parseObjects(file, text string) (objects []map[string]any, err error) {
	documents, err := objectfile.Parse(file, text)
	for _, document := range documents {
		if err := document.CheckIdentity(); err != nil {
			return nil, err
		}
		objects = append(objects, document.Content())
	}
	return objects, err
}

func (c objects) targetOf(content map[string]any) (target, error) {
	resource, err := c.client.Resolve(c.ctx, kube.KindOf(content))
	key := kube.KeyOf(content)
	return target{resource, resource.Key(cmp.Or(key.Namespace, stateNamespace), key.Name), content}, err
}

func (c objects) findKind(name string) (resource kube.Resource, err error) {
	resource, known := c.kinds[name]
	if !known {
		if resource, err = c.client.FindKind(c.ctx, name); err == nil {
			c.kinds[name] = resource
		}
	}
	return resource, err
}

// kind waits for a kind, which flowd may still be installing, and ends the script if it does not appear.
func (c objects) kind(name string) (resource kube.Resource) {
	c.ts.Check(c.eventually(func() (err error) {
		resource, err = c.findKind(name)
		return err
	}))
	return resource
}

// live fails if the object does not exist.
func (c objects) live(m target) (*kube.Object, error) {
	live, err := c.client.Get(c.ctx, m.resource, m.key)
	if err == nil && live == nil {
		err = fmt.Errorf("%s does not exist", m.key)
	}
	return live, err
}

// named takes NAME or NAMESPACE/NAME.
func named(resource kube.Resource, name string) target {
	namespace, bare, qualified := strings.Cut(name, "/")
	if !qualified {
		namespace, bare = stateNamespace, name
	}
	return target{resource: resource, key: resource.Key(namespace, bare)}
}

// targets reads FILE... or KIND NAME....
func (c objects) targets(args []string) (found []target) {
	if !c.inFiles(args) {
		for _, name := range args[1:] {
			found = append(found, named(c.kind(args[0]), name))
		}
		return found
	}
	for _, content := range c.readObjects(args) {
		var m target
		c.ts.Check(c.eventually(func() (err error) {
			m, err = c.targetOf(content)
			return err
		}))
		found = append(found, m)
	}
	return found
}

// targetsWithContent reads FILE... or KIND NAME [YAML], where the YAML may also be in a file.
func (c objects) targetsWithContent() ([]target, error) {
	if !c.inFiles(c.args) && len(c.args) > 3 {
		return nil, errUsage
	}
	if c.inFiles(c.args) || len(c.args) == 2 {
		return c.targets(c.args), nil
	}
	m := named(c.kind(c.args[0]), c.args[1])
	parsed, err := value.FromYAML(c.fileOrText(c.args[2]))
	c.ts.Check(err)
	if m.content, _ = parsed.(map[string]any); m.content == nil {
		c.ts.Fatalf("%s is neither a file nor a YAML map", c.args[2])
	}
	return []target{m}, nil
}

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
