package interpreter

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/step"
)

// invoke runs a plugin, through the preview if this is one.
func (h *host) invoke(built step.Step) (any, error) {
	run := func(host plugin.Host) (any, error) { return built.Run(h.run.ctx, (*step.Call)(plugin.NewCall(host))) }
	if preview := h.run.Program.Preview; preview != nil {
		return preview.Step(h.step, h, h.at.cluster, h.run.Env.Secrets, run)
	}
	return run(h)
}

// newSeed is random, except in a preview, which must give the same bytes each time. There it comes from what tells
// this firing from the subject's others.
func (r *interpreter) newSeed(firing ...any) string {
	if r.Program.Preview == nil {
		return rand.Text()
	}
	sum := sha256.Sum256(fmt.Appendln(nil, r.Program.FullName(), r.Journal.Progress().Subject.Key(), firing))
	return fmt.Sprintf("%x", sum[:16])
}
