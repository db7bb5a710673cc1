package interpreter

import "flowd.dev/flowd/engine/internal/data/plugin"

func (h *host) Joiner() plugin.Joiner { return h.step.Plugin.Input.Joiner(h.vars.env) }
