package compile

import (
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/schema"
)

const (
	// maxSteps and maxValues bound a workflow whose files use one another many times over.
	maxSteps  = 10_000
	maxValues = 100_000
	// maxNames is of the variables in sight at one place, each of which adds to the cost of an expression there.
	maxNames = 1000
	// maxFileDepth is of the files that use one another.
	maxFileDepth = 50
)

func valuesIn(n *schema.Node) int {
	if n == nil {
		return 0
	}
	values := bounded.Values(n.Written())
	for _, item := range n.Items {
		values += valuesIn(item)
	}
	for _, entry := range n.Entries {
		values += valuesIn(entry.Key) + valuesIn(entry.Value)
	}
	return values
}

// grow counts values that are about to be compiled, and reports whether there is room for them.
func (c *compiler) grow(values int, at schema.Span) bool {
	if c.values <= maxValues && c.values+values > maxValues {
		c.problems.Add(at, "the workflow has more than %d values, counting each use of a file", maxValues)
	}
	c.values += values
	return c.values <= maxValues
}

// closeBudget makes sure that a workflow which was cut short does not run. Its values may then be read by many runs at once.
func (c *compiler) closeBudget(at *schema.Node) {
	if err := c.env.Budget.Keep(0); err != nil && c.problems.Len() == 0 {
		c.problems.Add(at.Span(), "while loading, %v", err)
	}
	c.env.Budget = nil
}

// exhausted means that a limit has been passed, and compiling stops.
func (c *compiler) exhausted() bool {
	return c.ordinal > maxSteps || c.values > maxValues || c.problems.Len() > template.MaxProblems || c.env.Budget.Keep(0) != nil
}
