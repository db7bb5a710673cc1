package template

import (
	"flowd.dev/flowd/schema"
)

const (
	// maxItems is for one loop.
	maxItems = 100_000
	// MaxProblems is where compiling a workflow stops, since each may take a search for a hint.
	MaxProblems = 500
	// valueBytes is about what one key, item or value takes, apart from its text.
	valueBytes = 100
)

// weighing gives a compiler that adds up, from zero, the memory of what is written. A run is charged that for each
// evaluation, and for what each expression puts in.
func (c compiler) weighing() compiler {
	c.weight = new(int)
	return c
}

func (c Context) template(as compiler, n *schema.Node, path string) *Template {
	as.Context = c
	as = as.weighing()
	t := &Template{root: as.value(n, path), binding: as.binding, node: n, path: path}
	if alias, isWhole := t.root.(whole); isWhole && t.binding {
		// Another name for a value costs nothing.
		alias.alias = true
		t.root = alias
	} else if !t.binding || !isConstant(t.root) {
		t.weight = *as.weight
	}
	return t
}

// wrap adds the place to an error, which may be nil.
func (p Place) wrap(err error) error {
	if err == nil {
		return nil
	}
	return p.Errorf("%w", err)
}
