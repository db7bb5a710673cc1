package typecheck

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/schema"
)

// A reading is what the expressions in one string read.
type reading struct {
	fields []subject
	// kinds are those of whose objects it reads a field, with true unless that is one which every object has.
	kinds map[kinds.ID]bool
	parts []*part
}

// A part is what lies at a path in some values as they were written.
type part struct {
	of   []*schema.Node
	path []string
	// whole means that it is all of an expression, so that a path into the result leads on into it.
	whole bool
}

// Decides notes that which objects exist hangs on what lies at a path in a value. The Checker may be nil.
func (c *Checker) Decides(n *schema.Node, path ...string) {
	if c != nil {
		c.decisions = append(c.decisions, part{of: []*schema.Node{n}, path: path})
	}
}

func (c *Checker) readingOf(n *schema.Node) *reading {
	if c.readings[n] == nil {
		c.readings[n] = &reading{kinds: map[kinds.ID]bool{}}
	}
	return c.readings[n]
}

// Decisions say whether a workflow's conditions, loops and names read only what can be there.
type Decisions struct {
	// Misread are the errors that are such a read, and Others the rest.
	Misread, Others schema.Problems
	// Kinds are those whose objects they read, with true if it takes the kind's schema to check that.
	Kinds map[kinds.ID]bool
}

// Decisions sorts the errors of [Checker.Report] by what hangs on them.
func (c *Checker) Decisions() *Decisions {
	t := tracer{Checker: c, visited: map[*schema.Node][]string{}, fields: map[subject]bool{}, kinds: map[kinds.ID]bool{}}
	for _, decision := range c.decisions {
		t.follow(decision.of, decision.path)
	}
	d := &Decisions{Kinds: t.kinds}
	d.Others.Include(&c.problems)
	for about, f := range c.found {
		switch {
		case f == nil || c.mayBeMeant(f):
		case t.fields[about]:
			d.Misread.Add(about.at, "%s", f.message).Hint = f.hint
		default:
			d.Others.Add(about.at, "%s", f.message).Hint = f.hint
		}
	}
	return d
}

// A tracer follows values back through variables, to all that they are made of.
type tracer struct {
	*Checker
	visited map[*schema.Node][]string
	fields  map[subject]bool
	kinds   map[kinds.ID]bool
}

// maxPaths keeps the work in bounds. A value that is read along more paths counts as a whole.
const maxPaths = 32

func (t *tracer) follow(nodes []*schema.Node, path []string) {
	for _, n := range nodes {
		if len(t.visited[n]) < maxPaths {
			t.visit(n, path)
		} else {
			t.visit(n, nil)
		}
	}
}

func (t *tracer) visit(n *schema.Node, path []string) {
	joined := strings.Join(path, "\x00")
	if n == nil || slices.Contains(t.visited[n], joined) {
		return
	}
	t.visited[n] = append(t.visited[n], joined)
	t.follow(n.Items, path)
	for _, entry := range n.Entries {
		switch key := entry.Key.Written(); {
		case len(path) == 0 || key == "$merge":
			t.follow([]*schema.Node{entry.Key, entry.Value}, path)
		case key == path[0]:
			t.follow([]*schema.Node{entry.Value}, path[1:])
		}
	}
	r := t.readings[n]
	if r == nil {
		return
	}
	for _, field := range r.fields {
		t.fields[field] = true
	}
	for kind, needsSchema := range r.kinds {
		t.kinds[kind] = t.kinds[kind] || needsSchema
	}
	for _, p := range r.parts {
		if p.whole {
			t.follow(p.of, slices.Concat(p.path, path))
		} else {
			t.follow(p.of, p.path)
		}
	}
}
