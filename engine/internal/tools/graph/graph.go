// Package graph draws workflows as a Mermaid flowchart. It works from the documents, to show expressions as written.
package graph

import (
	"cmp"
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/schema"
)

// Mermaid draws workflows that have compiled, so that their files exist and none uses itself.
func Mermaid(workflows []source.Workflow) string {
	c := &chart{}
	c.write("flowchart TD")
	c.depth++
	for _, w := range workflows {
		if len(workflows) == 1 {
			c.workflow(w)
		} else {
			c.box(w.Metadata.Name, func() { c.workflow(w) })
		}
	}
	return c.text.String()
}

func (c *chart) workflow(w source.Workflow) {
	var watches []string
	for _, t := range w.Spec.Triggers {
		if t.Watch != nil {
			title := "watch " + text(t.Watch.APIVersion) + " " + text(t.Watch.Kind)
			watches = append(watches, c.node(rounded, title, details(t.Watch.Origin, "namespace", "selector", "where", "coalesce", "events", "resync", "debounce")...))
		}
	}
	first := c.steps(w.File, w.Spec.Steps)
	for _, watch := range watches {
		c.edge(watch, "-->", first)
	}
	for _, t := range w.Spec.Triggers {
		if t.Cron != nil {
			lines := append(details(t.Cron.Origin, "schedule", "every", "timeZone"), details(t.Origin, "for", "if")...)
			c.edge(c.node(rounded, strings.TrimSpace("cron "+t.ID), lines...), "-->", c.steps(w.File, t.Steps))
		}
	}
	if len(w.Spec.Teardown) > 0 {
		c.edge(c.node(rounded, "teardown"), "-->", c.steps(w.File, w.Spec.Teardown))
	}
}

func (c *chart) steps(file source.File, steps []schema.Step) (first string) {
	first, _ = c.chain(file, steps)
	return first
}

// chain draws steps in a row, and returns its ends, which are "" if it is empty.
func (c *chart) chain(file source.File, steps []schema.Step) (first, last string) {
	for _, s := range steps {
		next := c.step(file, s)
		c.edge(last, "-->", next)
		first, last = cmp.Or(first, next), next
	}
	return first, last
}

func (c *chart) step(file source.File, s schema.Step) string {
	lines := details(s.Origin, "for", "if", "after", "prune", "once", "timeout", "onError", "cluster")
	title := func(what string) string { return strings.TrimPrefix(s.ID+": "+what, ": ") }
	switch {
	case s.Let != nil:
		var names []string
		for _, entry := range s.Let.Entries {
			names = append(names, entry.Key.Written())
		}
		return c.node(slanted, title("let "+strings.Join(names, ", ")), lines...)
	case s.Uses == "":
		return c.group(cmp.Or(s.ID, "group"), lines, file, s.Steps, s.Finally)
	case strings.HasPrefix(s.Uses, "./") || strings.HasPrefix(s.Uses, "../"):
		if used, err := file.Open(s.Uses); err == nil {
			steps, _ := used.Steps(&schema.Problems{})
			return c.group(title(s.Uses), lines, used, steps, nil)
		}
	}
	return c.node(square, strings.TrimSpace(title(s.Uses)+" "+kindIn(s.With)), lines...)
}

// group puts its conditions in a node of their own, since Mermaid leaves room for only one line of a box's title.
func (c *chart) group(title string, lines []string, file source.File, steps, finally []schema.Step) string {
	return c.box(title, func() {
		gate := ""
		if lines != nil {
			gate = c.node(hexagon, lines[0], lines[1:]...)
		}
		first, last := c.chain(file, steps)
		c.edge(gate, "-->", first)
		if len(finally) > 0 {
			c.edge(cmp.Or(last, gate), "-.->", c.box("finally", func() { c.steps(file, finally) }))
		}
	})
}

// kindIn finds the Kubernetes kind that an input speaks of, as an address or as an object, if it is written out.
func kindIn(with *schema.Node) string {
	if with == nil {
		return ""
	}
	kind, _ := with.Get("kind").Text()
	for _, entry := range with.Entries {
		if inner, _ := entry.Value.Get("kind").Text(); entry.Value.Get("apiVersion") != nil {
			kind = cmp.Or(kind, inner)
		}
	}
	if strings.Contains(kind, "${{") {
		return ""
	}
	return kind
}

// details gives a line for each of the fields that is given.
func details(part schema.Origin, fields ...string) (lines []string) {
	for _, name := range fields {
		if entry, given := part.Field(name); given {
			lines = append(lines, name+": "+text(entry.Value))
		}
	}
	return lines
}

// text gives a value on one line, in YAML's flow style with no quotes.
func text(n *schema.Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, text(item))
	}
	for _, entry := range n.Entries {
		parts = append(parts, entry.Key.Written()+": "+text(entry.Value))
	}
	switch n.Kind {
	case schema.List:
		return fmt.Sprintf("[%s]", strings.Join(parts, ", "))
	case schema.Map:
		return fmt.Sprintf("{%s}", strings.Join(parts, ", "))
	default:
		line := strings.Join(strings.Fields(n.Written()), " ")
		if strings.HasPrefix(line, "${{") && strings.HasSuffix(line, "}}") && strings.Count(line, "${{") == 1 {
			return strings.TrimSpace(line[len("${{") : len(line)-len("}}")])
		}
		return line
	}
}
