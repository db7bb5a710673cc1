package compile

import (
	"encoding/json"
	"errors"
	"fmt"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// storedFunctions are those that a stored finally or condition calls, directly or not. It is a stored format, which
// later releases must go on reading.
type storedFunctions struct {
	// List has each function after those that it calls. The maps give positions in it, by name.
	List []storedFunction `json:"list"`
	// Workflow are the workflow's, and File those that the file at hand adds.
	Workflow map[string]int `json:"workflow,omitempty"`
	File     map[string]int `json:"file,omitempty"`
}

type storedFunction struct {
	Signature string          `json:"signature"`
	Body      json.RawMessage `json:"body"`
	Calls     map[string]int  `json:"calls,omitempty"`
}

// storing is called before something is compiled at a place that sees some functions, and its result afterwards.
// That gives nil if none of those, and none of the workflow's, was called.
func (l *library) storing(seen template.Functions) func() *storedFunctions {
	first := len(l.called)
	return func() *storedFunctions {
		stored := &storedFunctions{Workflow: map[string]int{}, File: map[string]int{}}
		positions := map[*template.Function]int{}
		for _, f := range l.called[first:] {
			switch {
			case !l.checked[f].sound:
			case l.workflow.ByName[f.Name] == f:
				stored.Workflow[f.Name] = l.store(f, stored, positions)
			case seen.ByName[f.Name] == f:
				stored.File[f.Name] = l.store(f, stored, positions)
			}
		}
		if len(stored.List) == 0 {
			return nil
		}
		return stored
	}
}

func (l *library) store(f *template.Function, into *storedFunctions, positions map[*template.Function]int) int {
	if position, known := positions[f]; known {
		return position
	}
	stored := storedFunction{Signature: f.Signature.Written(), Calls: map[string]int{}}
	stored.Body, _ = json.Marshal(f.Body.Plain()) // Plain values always encode.
	for _, callee := range l.checked[f].calls {
		stored.Calls[callee.Name] = l.store(callee, into, positions)
	}
	positions[f], into.List = len(into.List), append(into.List, stored)
	return positions[f]
}

var errDamagedFunctions = errors.New("its stored functions are damaged")

// restore makes the stored ones the workflow's functions, and returns what the place that stored them saw.
// They may be nil.
func (l *library) restore(base template.Context, stored *storedFunctions) (seen template.Functions, err error) {
	if l.base = base; stored == nil {
		return l.workflow, nil
	}
	var list []*template.Function
	resolve := func(positions ...map[string]int) template.Functions {
		found := template.Functions{ByName: map[string]*template.Function{}, Admit: l.admit}
		for _, byName := range positions {
			for name, position := range byName {
				if position < 0 || position >= len(list) {
					err = errDamagedFunctions
				} else {
					found.ByName[name] = list[position]
				}
			}
		}
		return found
	}
	for _, s := range stored.List {
		text, _ := json.Marshal(map[string]any{"functions": map[string]any{s.Signature: s.Body}})
		file := source.Stored("a stored function", string(text), nil).Parse(l.problems)
		if file == nil || file.Functions == nil || len(file.Functions.Entries) != 1 {
			return seen, errDamagedFunctions
		}
		f := parseSignature(l.problems, file.Functions.Entries[0])
		if f == nil {
			return seen, errDamagedFunctions
		}
		f.Sees = resolve(s.Calls)
		list = append(list, f)
	}
	l.workflow, seen = resolve(stored.Workflow), resolve(stored.Workflow, stored.File)
	return seen, err
}

// Where compiles the stored text of a watch's condition, with the Functions that the watch had.
func Where(text, functions string) (*template.Condition, error) {
	var stored *storedFunctions
	if functions != "" {
		if err := json.Unmarshal([]byte(functions), &stored); err != nil {
			return nil, fmt.Errorf("%w: %w", errDamagedFunctions, err)
		}
	}
	c := newCompiler(Options{}, source.Workflow{}, &schema.Problems{})
	context := template.Context{Problems: c.problems, Fixed: expression.NewScope(c.limits.env), Guarded: true}
	var err error
	if context.Functions, err = newLibrary(c).restore(context, stored); err != nil {
		return nil, err
	}
	// The line break ends a comment.
	step, _ := json.Marshal([]map[string]string{{"if": "${{ " + text + "\n}}"}})
	file := source.Stored("a stored condition", string(step), nil).Parse(c.problems)
	if c.problems.Len() > 0 {
		return nil, c.problems.Err()
	}
	return context.With("self", "params", "workflow").Condition(file.Steps[0].If, "where"), c.problems.Err()
}
