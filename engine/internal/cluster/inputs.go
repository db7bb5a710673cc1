package cluster

import "flowd.dev/flowd/engine/internal/plugin"

// At implements plugin.Door.
func (s *Session) At(plugin.Reading) {}

// Heard implements plugin.Door.
func (s *Session) Heard(string, any) {}
