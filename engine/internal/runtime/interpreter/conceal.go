package interpreter

import "flowd.dev/flowd/engine/internal/data/value"

// These are how a step tells the run's secrets what it makes of them.

func (h *host) Conceal(result, source any) {
	secrets := h.vars.env.Secrets
	if secrets.Empty() {
		return
	}
	if source, _ = value.Normalize(source); secrets.In(source) {
		result, _ = value.Normalize(result)
		secrets.Derive(result, source)
	}
}

func (h *host) ConcealKeys(fields map[string]any)     { h.vars.env.Secrets.TakeKeys(fields) }
func (h *host) ConcealSeams(text string, seams []int) { h.vars.env.Secrets.AddSeams(text, seams) }
