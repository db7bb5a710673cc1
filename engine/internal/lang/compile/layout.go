package compile

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/schema"
)

// compileToRun also gives the program its Layout.
func (c *compiler) compileToRun() *program.Program {
	p := c.compile()
	if c.problems.Len() == 0 {
		p.Layout = c.layout()
	}
	return p
}

// layout is a digest of where each part of the workflow and of its files of steps is written.
func (c *compiler) layout() string {
	hash := sha256.New()
	writePositions(hash, c.workflow.Spec.Node)
	for _, id := range slices.Sorted(maps.Keys(c.files.parsed)) {
		writePositions(hash, c.files.parsed[id].Node)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

func writePositions(out io.Writer, n *schema.Node) {
	if n == nil {
		return
	}
	fmt.Fprintln(out, n.Span().Start())
	for _, item := range n.Items {
		writePositions(out, item)
	}
	for _, entry := range n.Entries {
		writePositions(out, entry.Value)
	}
}
