package inspect

import (
	"io"
	"time"

	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// PrintHeld writes what waits for an approval.
func PrintHeld(out io.Writer, holds []workflowstatus.Held, now time.Time) {
	printer{out, now}.held(0, workflowstatus.ByCause(holds))
}

func (p printer) held(depth int, holds []workflowstatus.Held) {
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
