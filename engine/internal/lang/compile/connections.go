package compile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// connections are the entries of spec.connections. Only a step knows what one may hold, so each use compiles it anew.
type connections struct {
	entries []schema.Entry
	// incomplete means that a problem has hidden some.
	incomplete bool
}

func readConnections(problems *schema.Problems, spec schema.Spec) connections {
	read := connections{incomplete: unsure(spec.Origin, "connections")}
	written, ok := given(spec.Origin, "connections")
	if !ok || written.Kind == schema.Null {
		return read
	}
	if written.Kind != schema.Map {
		problems.Add(written.Span(), "connections must be a map, with each connection under its name")
		return connections{incomplete: true}
	}
	for _, entry := range written.Entries {
		switch name, isText := entry.Key.Text(); {
		case !isText || entry.Value.Kind == schema.Invalid:
			read.incomplete = true
		case !validID.MatchString(name):
			problems.Add(entry.Key.Span(), "%q is not a valid name for a connection", name).Hint = validIDHint
			read.incomplete = true
		case entry.Value.Kind != schema.Map:
			problems.Add(entry.Key.Span(), "connection %s must be a map of its settings, such as url", name)
			read.incomplete = true
		default:
			read.entries = append(read.entries, entry)
		}
	}
	return read
}

// connect compiles the connection that a step names, and adds it to each finally around the step.
func (c *stepCompiler) connect(f *frame, name string, settings input.Settings) (*input.Connection, error) {
	entries := c.connections.entries
	at := slices.IndexFunc(entries, func(entry schema.Entry) bool { return entry.Key.Written() == name })
	switch {
	case at >= 0:
	case c.connections.incomplete:
		return nil, input.ErrReported
	default:
		hint := spelling.Suggest(name, lo.Map(entries, func(entry schema.Entry, _ int) string { return entry.Key.Written() }))
		return nil, errors.New(strings.TrimSuffix(fmt.Sprintf("spec.connections has no %s; %s", template.Quote(name), hint), "; "))
	}
	if !c.limits.grow(valuesIn(entries[at].Value), entries[at].Key.Span()) {
		return nil, input.ErrReported
	}
	for _, stored := range f.storing {
		stored.Connections[name], _ = json.Marshal(entries[at].Value.Plain()) // Plain values always encode.
	}
	return settings.Compile(c.base, entries[at]), nil
}

// allConnections compiles each connection for every type that it fits, whether a step names it or not: what a removed
// step has left behind is still reached by it. One that fits no type has the problems of the first.
func (c *stepCompiler) allConnections() (all input.Connections) {
	if len(c.connections.entries) == 0 {
		return nil
	}
	types := input.SettingsOf(c.definitions)
	for _, entry := range c.connections.entries {
		fitting := slices.DeleteFunc(slices.Clone(types), func(settings input.Settings) bool {
			trial := c.base
			trial.Problems, trial.Checker = &schema.Problems{}, nil
			settings.Compile(trial, entry)
			return trial.Problems.Len() > 0
		})
		if len(fitting) == 0 {
			fitting = types[:min(1, len(types))]
		}
		for _, settings := range fitting {
			all = append(all, settings.Compile(c.base, entry))
		}
	}
	return all
}

// restoreConnections reads those of a stored finally.
func restoreConnections(problems *schema.Problems, stored map[string]json.RawMessage) connections {
	if len(stored) == 0 {
		return connections{}
	}
	text, _ := json.Marshal([]map[string]any{{"with": stored}}) // It was read from JSON.
	file := source.Stored("a stored connection", string(text), nil).Parse(problems)
	if file == nil || file.Steps[0].With == nil {
		return connections{incomplete: true}
	}
	return connections{entries: file.Steps[0].With.Entries}
}
