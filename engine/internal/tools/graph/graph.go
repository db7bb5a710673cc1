// Package graph draws programs as a Mermaid flowchart, with their expressions as they were written.
package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/schema"
)

// Mermaid draws programs that have compiled with no problem.
func Mermaid(programs []*program.Program) string {
	c := &chart{}
	c.write("flowchart TD")
	c.depth++
	for _, p := range programs {
		if len(programs) == 1 {
			drawProgram(c, p)
		} else {
			c.box(p.Name, func() { drawProgram(c, p) })
		}
	}
	return c.text.String()
}

func drawProgram(c *chart, p *program.Program) {
	draw := func(steps []*program.Step) (first string) { return program.Walk(&row{chart: c}, program.Steps(steps)) }
	var watches []string
	for _, w := range p.Watches {
		lines := details(w.Written.Origin, "namespace", "selector", "where", "coalesce", "events", "resync", "debounce")
		title := "watch " + text(w.Written.APIVersion) + " " + text(w.Written.Kind)
		if p.API.IsWatchedBy(w) {
			title, lines = "api "+p.API.String(), append(lines, statusLines(p.API.Status)...)
		}
		watches = append(watches, c.node(rounded, title, lines...))
	}
	// Each cron that runs the workflow's steps has a copy of them, and they are drawn once.
	steps := p.Steps
	if i := slices.IndexFunc(p.Crons, func(cron *program.Cron) bool { return cron.RunsWorkflowSteps }); i >= 0 {
		steps = p.Crons[i].Steps
	}
	first := draw(steps)
	for _, watch := range watches {
		c.edge(watch, "-->", first)
	}
	for _, cron := range p.Crons {
		if cron.OnDelivery {
			continue
		}
		t := cron.Written
		lines := append(details(t.Cron.Origin, "schedule", "every", "timeZone"), details(t.Origin, "for", "if")...)
		if id := c.node(rounded, strings.TrimSpace("cron "+t.ID), lines...); cron.RunsWorkflowSteps {
			c.edge(id, "-->", first)
		} else {
			c.edge(id, "-->", draw(cron.Steps))
		}
	}
	for _, hook := range p.Webhooks {
		t := hook.Written
		lines := append(details(t.Webhook.Origin, "secret"), details(t.Origin, "if")...)
		if id := c.node(rounded, strings.TrimSpace("webhook "+t.ID), lines...); hook.Tick == nil {
			c.edge(id, "-->", first)
		} else {
			c.edge(id, "-->", draw(hook.Tick.Steps))
		}
	}
	if len(p.Teardown) > 0 {
		c.edge(c.node(rounded, "teardown"), "-->", draw(p.Teardown))
	}
}

func statusLines(status program.Status) []string {
	if len(status) == 0 {
		return nil
	}
	names := lo.Map(status, func(field *program.StatusField, _ int) string { return strings.Join(field.Path, ".") })
	return []string{"status: " + strings.Join(names, ", ")}
}

// A row draws one list of steps, with an arrow from each to the next.
type row struct {
	*chart
	// gate is the node with the conditions of the group, and first and last are the ends of the row. Each may be "".
	gate, first, last string
	// step is the one being drawn.
	step      *schema.Step
	isOutputs bool
}

// Visit returns the id of the chart's node that an arrow to this part should point at.
func (r *row) Visit(node program.Node, inside program.Inside[string]) string {
	switch node := node.(type) {
	case *program.Step:
		r.step, r.isOutputs = node.Written, node.ID == program.OutputsKey
		id := inside(r)
		r.edge(r.last, "-->", id)
		r.first, r.last = cmp.Or(r.first, id), id
		return id
	case *program.Plugin:
		return r.node(square, strings.TrimSpace(r.title(r.step.Uses)+" "+cmp.Or(kindIn(r.step.With), connectionOf(node))), r.conditions()...)
	case *program.Let:
		names := lo.Map(r.step.Let.Entries, func(entry schema.Entry, _ int) string { return entry.Key.Written() })
		return r.node(slanted, r.title(lo.Ternary(r.isOutputs, "outputs ", "let ")+strings.Join(names, ", ")), r.conditions()...)
	case *program.Group:
		return r.group(cmp.Or(r.step.ID, "group"), inside)
	case *program.File:
		return r.group(r.title(r.step.Uses), inside)
	case *program.Finally:
		from := cmp.Or(r.last, r.gate)
		r.closeGate()
		r.edge(from, "-.->", r.box("finally", func() { inside(&row{chart: r.chart}) }))
	default:
		inside(r)
	}
	return r.first
}

// group puts its conditions in a node of their own, since Mermaid leaves room for only one line of a box's title.
func (r *row) group(title string, inside program.Inside[string]) string {
	return r.box(title, func() {
		inner := &row{chart: r.chart}
		if lines := r.conditions(); lines != nil {
			inner.gate = r.node(hexagon, lines[0], lines[1:]...)
		}
		inside(inner)
		inner.closeGate()
	})
}

// closeGate draws the arrow from the conditions to the first step, once.
func (r *row) closeGate() {
	r.edge(r.gate, "-->", r.first)
	r.gate = ""
}

func (r *row) title(what string) string { return strings.TrimPrefix(r.step.ID+": "+what, ": ") }

func (r *row) conditions() []string {
	return details(r.step.Origin, "for", "if", "after", "prune", "once", "timeout", "onError", "cluster")
}

func connectionOf(plugin *program.Plugin) string {
	if names := plugin.Input.Connections(); len(names) > 0 {
		return "to " + strings.Join(names, ", ")
	}
	return ""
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
		return "[" + strings.Join(parts, ", ") + "]"
	case schema.Map:
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		line := strings.Join(strings.Fields(n.Written()), " ")
		if strings.HasPrefix(line, "${{") && strings.HasSuffix(line, "}}") && strings.Count(line, "${{") == 1 {
			return strings.TrimSpace(line[len("${{") : len(line)-len("}}")])
		}
		return line
	}
}

// The shapes of nodes, around their labels.
const (
	square  = `["%s"]`
	rounded = `(["%s"])`
	slanted = `[/"%s"/]`
	hexagon = `{{"%s"}}`
)

// longestLine is the most characters of a label's line that are shown.
const longestLine = 72

// A chart is Mermaid text. Its nodes are numbered, so that users' text appears only in labels.
type chart struct {
	text         strings.Builder
	depth, nodes int
}

func (c *chart) write(line string) { c.text.WriteString(strings.Repeat("  ", c.depth) + line + "\n") }

func (c *chart) nextID() string {
	c.nodes++
	return fmt.Sprintf("n%d", c.nodes)
}

func (c *chart) node(shape, title string, lines ...string) string {
	id, label := c.nextID(), escaped(title)
	for _, line := range lines {
		label += "<br>" + escaped(line)
	}
	c.write(id + fmt.Sprintf(shape, label))
	return id
}

func (c *chart) box(title string, fill func()) string {
	id := c.nextID()
	c.write("subgraph " + id + fmt.Sprintf(square, escaped(title)))
	c.depth++
	c.write("direction TB")
	fill()
	c.depth--
	c.write("end")
	return id
}

// edge draws nothing if an end is missing.
func (c *chart) edge(from, arrow, to string) {
	if from != "" && to != "" {
		c.write(from + " " + arrow + " " + to)
	}
}

// escaped writes as an entity each character that could be Mermaid, Markdown, HTML or mathematics.
func escaped(line string) string {
	runes := []rune(line)
	if len(runes) > longestLine {
		runes = append(runes[:longestLine-1], '…')
	}
	var text strings.Builder
	for i, r := range runes {
		// Mermaid reads "fa:fa-user" as an icon, and drops the ";" of an entity that follows "style:", as if it ended a
		// colour. It also takes any line that holds "direction TB" for that statement.
		bareColon := r == ':' && (i+1 == len(runes) || runes[i+1] != ' ')
		afterDirection := r == ' ' && strings.HasSuffix(string(runes[:i]), "direction")
		bareAmpersand := r == '&' && i+1 < len(runes) && strings.ContainsRune("& ", runes[i+1])
		harmless := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,:-/()'=!?+|{}…", r)
		if bareAmpersand || harmless && !bareColon && !afterDirection {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, "#%d;", r)
		}
	}
	return text.String()
}
