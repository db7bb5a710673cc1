package script

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/tools/objectfile"
)

// A mention is an object that a command names, in a file or as KIND NAME.
type mention struct {
	resource kube.Resource
	key      kube.Key
	// content is the object, patch or pattern that goes with it, if any.
	content map[string]any
}

// inFiles tells the form FILE... from the form KIND NAME.
func (c call) inFiles(args []string) bool {
	return len(args) == 1 || len(args) > 1 && !slices.ContainsFunc(args, func(arg string) bool { return !c.isFile(arg) })
}

// readObjects ends the script on a mistake, which after "!" would otherwise pass for the failure that is meant.
func (c call) readObjects(args []string) []map[string]any {
	var objects []map[string]any
	for _, arg := range args {
		before := len(objects)
		for _, path := range c.objectFiles(arg) {
			found, err := parseObjects(filepath.Base(path), c.readFile(path))
			c.ts.Check(err)
			objects = append(objects, found...)
		}
		if len(objects) == before {
			c.ts.Fatalf("%s holds no object", arg)
		}
	}
	return objects
}

func parseObjects(file, text string) (objects []map[string]any, err error) {
	documents, err := objectfile.Parse(file, text)
	for _, document := range documents {
		if err := document.CheckIdentity(); err != nil {
			return nil, err
		}
		objects = append(objects, document.Content)
	}
	return objects, err
}

func (c call) mentionOf(content map[string]any) (mention, error) {
	resource, err := c.client.Resolve(c.ctx, kube.KindOf(content))
	key := kube.KeyOf(content)
	return mention{resource, resource.Key(cmp.Or(key.Namespace, stateNamespace), key.Name), content}, err
}

func (c call) findKind(name string) (resource kube.Resource, err error) {
	resource, known := c.kinds[name]
	if !known {
		if resource, err = c.client.FindKind(c.ctx, name); err == nil {
			c.kinds[name] = resource
		}
	}
	return resource, err
}

// kind waits for one that a flowd outside the script is still installing, and ends the script if there is none.
func (c call) kind(name string) (resource kube.Resource) {
	c.ts.Check(c.eventually(func() (err error) {
		resource, err = c.findKind(name)
		return err
	}))
	return resource
}

// named takes NAME or NAMESPACE/NAME.
func named(resource kube.Resource, name string) mention {
	namespace, bare, qualified := strings.Cut(name, "/")
	if !qualified {
		namespace, bare = stateNamespace, name
	}
	return mention{resource: resource, key: resource.Key(namespace, bare)}
}

// mentions reads FILE... or KIND NAME....
func (c call) mentions(args []string) []mention {
	var found []mention
	if !c.inFiles(args) {
		for _, name := range args[1:] {
			found = append(found, named(c.kind(args[0]), name))
		}
		return found
	}
	for _, content := range c.readObjects(args) {
		c.ts.Check(c.eventually(func() error {
			m, err := c.mentionOf(content)
			if err == nil {
				found = append(found, m)
			}
			return err
		}))
	}
	return found
}

// mentionsWithContent reads FILE... or KIND NAME [YAML], where the YAML may also be in a file.
func (c call) mentionsWithContent() ([]mention, error) {
	if len(c.args) == 0 || !c.inFiles(c.args) && len(c.args) > 3 {
		return nil, errUsage
	}
	if c.inFiles(c.args) || len(c.args) == 2 {
		return c.mentions(c.args), nil
	}
	m, text := named(c.kind(c.args[0]), c.args[1]), c.args[2]
	if c.isFile(text) {
		text = c.readFile(text)
	}
	parsed, err := value.FromYAML(text)
	c.ts.Check(err)
	if m.content, _ = parsed.(map[string]any); m.content == nil {
		c.ts.Fatalf("%s is neither a file nor a YAML map", c.args[2])
	}
	return []mention{m}, nil
}
