package script

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
)

// These are the commands about what a stand-in's collections hold.

// resourcePath returns the second argument.
func (c standIns) resourcePath() string {
	if !strings.HasPrefix(c.args[1], "/") {
		c.ts.Fatalf(`the path %q must begin with "/"`, c.args[1])
	}
	return strings.TrimSuffix(c.args[1], "/")
}

func (c standIns) expectResources() error {
	s, collection := c.server(), c.resourcePath()
	pattern, err := value.FromYAML(c.fileOrText(c.args[2]))
	c.ts.Check(err)
	if _, isList := pattern.([]any); !isList && value.Map(pattern) == nil {
		c.ts.Fatalf("want a map of patterns by name, or a list of patterns, and not %s", value.TypeName(pattern))
	}
	c.ts.Check(checkPattern(pattern))
	return c.eventually(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		byName := map[string]any{}
		for _, path := range s.store.under(collection) {
			byName[strings.TrimPrefix(path, collection+"/")] = s.store.resources[path]
		}
		if !fitAll(pattern, byName) {
			return fmt.Errorf("%s%s holds:\n%s", c.args[0], collection, asYAML(byName))
		}
		return nil
	})
}

// fitAll reports whether each resource has a pattern of its own, and each pattern a resource.
func fitAll(pattern any, byName map[string]any) bool {
	patterns, isList := pattern.([]any)
	if !isList {
		return len(value.Map(pattern)) == len(byName) && mismatch(pattern, byName) == ""
	}
	if len(patterns) != len(byName) || len(patterns) == 0 {
		return len(patterns) == len(byName)
	}
	for name, resource := range byName {
		others := maps.Clone(byName)
		if delete(others, name); mismatch(patterns[0], resource) == "" && fitAll(patterns[1:], others) {
			return true
		}
	}
	return false
}

func (c standIns) patchResource() error {
	s, path := c.server(), c.resourcePath()
	patch, err := value.FromYAML(c.fileOrText(c.args[2]))
	if err == nil && value.Map(patch) == nil {
		err = fmt.Errorf("a patch is a YAML map or a file that holds one, not %s", value.TypeName(patch))
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.set(path, compare.Patched(value.Merge(map[string]any{}, s.store.resources[path]), value.Map(patch)))
	return nil
}

func (c standIns) deleteResource() error {
	s, path := c.server(), c.resourcePath()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store.resources[path] == nil {
		return fmt.Errorf("%s has nothing at %s", c.args[0], path)
	}
	s.store.set(path, nil)
	return nil
}

// endState gives what the collections hold, and what was made in them, for a crash.Record.
func (s *server) endState(name string) (resources [][]string, made []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(s.store.resources)) {
		resources = append(resources, append([]string{name + path}, strings.Split(strings.TrimSpace(asYAML(s.store.resources[path])), "\n")...))
	}
	for _, path := range s.store.made {
		made = append(made, name+path)
	}
	return resources, made
}
