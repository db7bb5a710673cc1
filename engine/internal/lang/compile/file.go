package compile

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// A stepFile is parsed once, and compiled for each use since the variables differ.
type stepFile struct {
	steps []schema.Step
	sound bool
	// values is what each use adds to the workflow.
	values int
}

// file compiles a step that uses a file of steps.
func (c *compiler) file(f frame, written schema.Step, s *program.Step) *program.File {
	compiled := &program.File{}
	var entries map[string]*schema.Node
	complete := !unsure(written.Origin, "with")
	if written.With != nil {
		entries, complete = c.variables(written.With, "with", 0)
	}
	names := slices.Sorted(maps.Keys(entries))
	var variables []template.Variable
	for _, name := range names {
		t := bindingType(f.context, entries[name])
		variables = append(variables, template.Variable{Name: name, Type: func() *typecheck.Type { return t }, Values: []*schema.Node{entries[name]}})
		compiled.With = append(compiled.With, program.Binding{Name: name, Value: f.context.Binding(entries[name], "with."+name)})
	}

	uses, _ := given(written.Origin, "uses")
	file, err := c.open(f.file, written.Uses)
	if err == nil {
		err = checkRecursion(f.using, file.ID())
	}
	if err != nil {
		c.problems.Add(uses.Span(), "%v", err)
		c.unreadable[s] = true
		return compiled
	}
	parsed := c.parseSteps(file, written.Uses)
	if !c.grow(parsed.values, uses.Span()) {
		c.unreadable[s] = true
		return compiled
	}
	inner := &frame{file: file, using: append(slices.Clone(f.using), file.ID()), once: f.once, tick: f.tick, path: f.path}
	inner.context = c.firingContext(c.baseContext(), inner)
	inner.context.Guarded, inner.context.Lenient, inner.context.Shared = f.context.Guarded, !complete, true
	inner.context.UnknownHint = `a file sees self, params, workflow and what is passed in "with"`
	compiled.Steps = c.top(inner, parsed.steps, variables...)
	c.unreadable[s] = c.unreadable[s] || !parsed.sound || inner.lostID
	return compiled
}

func checkRecursion(using []string, id string) error {
	i := slices.Index(using, id)
	if i < 0 && len(using) >= maxFileDepth {
		return fmt.Errorf("files use one another more than %d levels deep", maxFileDepth)
	}
	if i < 0 {
		return nil
	}
	var circle []string
	for _, file := range using[i:] {
		circle = append(circle, path.Base(file))
	}
	return fmt.Errorf("a file cannot use itself: %s uses %s", strings.Join(circle, " uses "), circle[0])
}

func (c *compiler) parseSteps(file source.File, name string) stepFile {
	parsed, ok := c.stepFiles[file.ID()]
	if ok {
		return parsed
	}
	steps, node := file.Steps(c.problems)
	if node != nil {
		node.Warn(&c.warnings)
		encoded, _ := value.ToJSON(node.Plain()) // Plain values always encode.
		c.contents[name+"\x00"+encoded] = true
	}
	c.stepFiles[file.ID()] = stepFile{steps, node != nil, valuesIn(node)}
	return c.stepFiles[file.ID()]
}

// readText reads a file that an input names.
func (c *compiler) readText(from source.File, name string) (string, error) {
	file, err := c.open(from, name)
	if err != nil {
		return "", err
	}
	if c.forCluster {
		// Text writes to the snapshot, which other workflows share.
		return file.Content(), nil
	}
	text, err := file.Text()
	c.contents[name+"\x00"+text] = true
	return text, err
}
