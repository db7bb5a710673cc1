package typecheck

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/schema"
)

// A reading is what the expressions in one string read.
type reading struct {
	fields []query
	// kinds holds each kind of which a field is read. The value is false if every object has those fields.
	kinds map[kinds.ID]bool
	parts []*part
}

// A part is what a variable's use reads: a path into the values, as written, that the variable may be bound to.
type part struct {
	of   []*schema.Node
	path []string
	// whole is true if the use is all of an expression, so that a path into its result goes on from this one.
	whole bool
}

// Decides notes that the part of a value at a path decides which objects exist. The Checker may be nil.
func (c *Checker) Decides(n *schema.Node, path ...string) {
	if c != nil {
		c.decisions = append(c.decisions, part{of: []*schema.Node{n}, path: path})
	}
}

// Decisions say whether a workflow's conditions, loops and names read only what can be there.
type Decisions struct {
	// Misread are the reads, in those places, of a field that cannot exist, and the patches that would drop items.
	// Others are all other errors.
	Misread, Others schema.Problems
	// Kinds holds each kind that is read in those places. The value is true if checking that takes its schema.
	Kinds map[kinds.ID]bool
}

// Decisions divides the errors of [Checker.Report] into those that affect which objects exist, and the rest.
func (c *Checker) Decisions() *Decisions {
	t := sourceFinder{Checker: c, visited: map[*schema.Node][]string{}, fields: map[query]bool{}, kinds: map[kinds.ID]bool{}}
	for _, decision := range c.decisions {
		t.follow(decision.path, decision.of...)
	}
	d := &Decisions{Kinds: t.kinds}
	for id, needsSchema := range c.patched {
		d.Kinds[id] = d.Kinds[id] || needsSchema
	}
	d.Misread.Include(&c.losses)
	d.Others.Include(&c.problems)
	for about, f := range c.found {
		switch {
		case c.weigh(f) != wrong:
		case t.fields[about] && !c.mayBeOptional(f):
			d.Misread.Add(about.at, "%s", f.message).Hint = c.hint(f)
		default:
			d.Others.Add(about.at, "%s", f.message).Hint = c.hint(f)
		}
	}
	c.reportKeys(&d.Others, &schema.Problems{})
	return d
}

// A sourceFinder follows values back through variables, to all that they are made of.
type sourceFinder struct {
	*Checker
	visited map[*schema.Node][]string
	fields  map[query]bool
	kinds   map[kinds.ID]bool
}

// maxPaths keeps the work in bounds. A value that is read along more paths counts as a whole.
const maxPaths = 32

func (t *sourceFinder) follow(path []string, nodes ...*schema.Node) {
	for _, n := range nodes {
		if len(t.visited[n]) < maxPaths {
			t.visit(n, path)
		} else {
			t.visit(n, nil)
		}
	}
}

func (t *sourceFinder) visit(n *schema.Node, path []string) {
	joined := strings.Join(path, "\x00")
	if n == nil || slices.Contains(t.visited[n], joined) {
		return
	}
	t.visited[n] = append(t.visited[n], joined)
	t.follow(path, n.Items...)
	for _, entry := range n.Entries {
		switch key := entry.Key.Written(); {
		case len(path) == 0 || key == "$merge" || key == "$value":
			t.follow(path, entry.Key, entry.Value)
		case key == path[0]:
			t.follow(path[1:], entry.Value)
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
			t.follow(slices.Concat(p.path, path), p.of...)
		} else {
			t.follow(p.path, p.of...)
		}
	}
}
