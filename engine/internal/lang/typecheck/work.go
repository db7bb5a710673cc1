package typecheck

import (
	"time"

	"flowd.dev/flowd/schema"
)

// maxWork bounds the following of shapes to about a second. Past it, what has not been worked out is unknown.
const maxWork = 30_000_000

// spend charges for work, and reports whether it may be done.
func (c *Checker) spend(work int) bool {
	c.work += work
	return !c.exhausted()
}

// spendOn charges for a look at each part of each of a value's shapes.
func (c *Checker) spendOn(t *Type) {
	layers := t.layers()
	for _, layer := range layers {
		c.spend(len(layers) + len(layer.writtenKeys()) + len(layer.Item.choices()))
	}
}

func (c *Checker) exhausted() bool { return c.work > maxWork }

// Cost is about how long the following of shapes has taken.
func (c *Checker) Cost() time.Duration {
	return time.Duration(min(c.work, maxWork)) * time.Second / maxWork
}

// WarnIfCutShort says, at the place of the whole workflow, if there was too much to follow.
func (c *Checker) WarnIfCutShort(at schema.Span) {
	if c.exhausted() {
		c.Warn(at, "the values of this workflow have too many shapes to follow, so not all keys are checked")
	}
}
