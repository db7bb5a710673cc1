package program

import (
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
)

// A Preview stands between a run and its steps, to find out what the workflow would do.
type Preview interface {
	// Step is called in place of each plugin. It either calls run, with this host or a wrapper of it, or gives an
	// output of its own.
	Step(s *Step, host plugin.Host, cluster plugin.Remote, secrets *secret.Set, run func(plugin.Host) (any, error)) (any, error)
	// Ticks reports whether the timers of a cron have their first tick now. No other tick begins.
	Ticks(*Cron) bool
}
