package compile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// storedFinally is the Source of a Finally. It is a stored format, which later releases must go on reading.
type storedFinally struct {
	// File held the steps, and Files are those that they use. Both go by their path from the workflow's folder.
	File      string            `json:"file"`
	Steps     json.RawMessage   `json:"steps"`
	Files     map[string]string `json:"files,omitempty"`
	Params    json.RawMessage   `json:"params"`
	Variables []string          `json:"variables,omitempty"`
	Tick      bool              `json:"tick,omitempty"`
	Request   bool              `json:"request,omitempty"`
	// Recalled are the ids by which it reads the reconcile's onces, in a teardown.
	Recalled  []string         `json:"recalled,omitempty"`
	Functions *storedFunctions `json:"functions,omitempty"`
	// Connections are those that the steps name, as written.
	Connections map[string]json.RawMessage `json:"connections,omitempty"`
}

// finally compiles the steps that follow a group, whose frame has ended.
func (c *stepCompiler) finally(group *frame, written *schema.Step) *program.Finally {
	entry, _ := written.Field("finally")
	if len(written.Finally) == 0 {
		return nil
	}
	if !group.once {
		c.problems.Add(entry.Key.Span(), "finally is for a tick or once").Hint =
			"a reconcile starts over after an error; teardown runs when the subject goes"
	}
	f := group.child()
	finally := &program.Finally{}
	f.context, finally.Reads = observe(f.context)
	stored := &storedFinally{File: f.file.Route(), Files: map[string]string{}, Connections: map[string]json.RawMessage{}, Tick: f.tick, Request: f.request}
	f.storing = append(slices.Clip(f.storing), stored)
	called := c.library.storing(f.context.Functions)
	finally.Steps = c.list(f, written.Finally)
	stored.Functions = called()

	// Plain values always encode.
	stored.Steps, _ = json.Marshal(entry.Value.Plain())
	stored.Params, _ = json.Marshal(c.params.values)
	stored.Variables = slices.Sorted(maps.Keys(finally.Reads.Variables))
	text, _ := json.Marshal(stored)
	finally.Source = string(text)
	return finally
}

// Finally compiles the Source of a finally that a workflow had when a tick or once began.
// The result has the params of that time, and those steps.
func Finally(text string, workflow *program.Program) (*program.Program, error) {
	var stored storedFinally
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return nil, fmt.Errorf("a stored finally is damaged: %w", err)
	}
	params, _ := value.FromJSON(string(stored.Params))
	noDocument := source.Workflow{Workflow: &schema.Workflow{}}
	c := newCompiler(Options{Steps: workflow.Definitions}, noDocument, &schema.Problems{})
	p := &program.Program{
		Namespace: workflow.Namespace, Name: workflow.Name, Definitions: workflow.Definitions, Brake: brake.Default,
		Lasting: workflow.Lasting,
	}
	p.Params, _ = params.(map[string]any)
	steps := c.newStepCompiler(p)
	steps.hasSubjects = true
	functions, err := steps.library.restore(steps.base, stored.Functions)
	if err != nil {
		return nil, fmt.Errorf("a stored finally is damaged: %w", err)
	}
	steps.base.Functions = steps.library.workflow
	steps.connections = restoreConnections(c.problems, stored.Connections)
	file := source.Stored(stored.File, string(stored.Steps), stored.Files)
	f := &frame{surroundings: surroundings{file: file, once: true, tick: stored.Tick, request: stored.Request, memory: &memory{stored: stored.Recalled}}}
	// The steps before it are gone from the text, so any result may be read.
	f.context = f.firing(steps.base).
		Declare(template.Variable{Name: "steps", BuiltIn: true}, template.Variable{Name: "errors", BuiltIn: true}).
		With(stored.Variables...)
	f.context.Guarded, f.context.Functions = true, functions
	written := file.Parse(c.problems)
	if written == nil {
		return nil, c.problems.Err()
	}
	p.Steps = steps.list(f, written.Steps)
	c.limits.closeBudget(written.Node)
	markRead(p.Steps...)
	traceStoredOrigins(p, stored.Variables, stored.Recalled)
	summarize(p, steps.finalizers)
	return p, c.problems.Err()
}
