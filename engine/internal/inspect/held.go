package inspect

import (
	"io"
	"time"

	"flowd.dev/flowd/engine/internal/status"
)

// PrintHeld writes what waits for an approval.
func PrintHeld(out io.Writer, holds []status.Held, now time.Time) {
	printer{out, now}.held(0, status.ByCause(holds))
}

func (p printer) held(depth int, holds []status.Held) {
	for _, h := range holds {
		p.line(depth, "held for %s: %s", h.Message, h.Summary())
		p.time(depth+1, "since", h.Since)
		p.line(depth+1, "approval: %s", h.Approval)
		for _, name := range h.Objects {
			p.line(depth+1, "%s", name)
		}
		if more := h.Count() - len(h.Objects); more > 0 {
			p.line(depth+1, "and %d more", more)
		}
	}
}
