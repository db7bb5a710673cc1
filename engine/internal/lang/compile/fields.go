package compile

import (
	"sync"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// A mention is a name by which one file refers to another.
type mention struct{ route, name string }

// decisions returns the program's Decisions. That compiles the workflow again, with types, from the files as they
// were read the first time.
func (c *compiler) decisions() func(*kinds.Catalog) *typecheck.Decisions {
	options, workflow, opened := c.options, c.workflow, c.opened
	// Compiling writes to the document, and several shards may ask at once.
	var compiling sync.Mutex
	return func(catalog *kinds.Catalog) *typecheck.Decisions {
		compiling.Lock()
		defer compiling.Unlock()
		again := newCompiler(options, workflow, &schema.Problems{})
		again.checker, again.opened, again.forCluster = typecheck.NewChecker(catalog), opened, true
		again.compile()
		return again.checker.Decisions()
	}
}

func (c *compiler) openOnce(from source.File, name string) (file source.File, err error) {
	file, known := c.opened[mention{from.Route(), name}]
	if known {
		return file, nil
	}
	if file, err = from.Open(name); err == nil && !c.forCluster {
		c.opened[mention{from.Route(), name}] = file
	}
	return file, err
}

// enter notes until leave that the steps at hand may run in another cluster, whose schemas are not known.
func (c *compiler) enter(written schema.Step) (leave func()) {
	outer := c.remote
	c.remote = outer || has(written.Origin, "cluster")
	return func() { c.remote = outer }
}

// noteNames notes the inputs that say which objects a step makes, finds or deletes.
func (c *compiler) noteNames(shape step.Shape, with *schema.Node) {
	for _, input := range shape.Applies {
		c.checker.Decides(with, input, "metadata", "name")
		c.checker.Decides(with, input, "metadata", "namespace")
	}
	if shape.Output == step.OutputObject || shape.Output == step.OutputList {
		for _, input := range []string{"name", "namespace", "selector"} {
			c.checker.Decides(with, input)
		}
	}
}
