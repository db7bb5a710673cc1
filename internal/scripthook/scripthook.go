// Package scripthook lets the commands and stand-ins of flowd's own scripts do what the built-in ones do.
// It is a package of its own because those tests cannot import engine/internal, and it is no promise to users.
package scripthook

import (
	"net/http"

	"github.com/rogpeppe/go-internal/testscript"
)

// Key is that of the Hooks among a script's values.
type Key struct{}

// Hooks belong to one running script.
type Hooks interface {
	// NoRealTime makes back-offs end only when a command ends them, and outside calls count as hanging only after Hang.
	// Call it during set-up.
	NoRealTime()
	// Await lets flowd come to rest and then repeats check, as the expect commands do. It ends the script if that fails.
	Await(ts *testscript.TestScript, check func() error)
	// Hang says that a stand-in will not answer the request before until is closed, so flowd can be at rest meanwhile.
	Hang(r *http.Request, until <-chan struct{})
}

// Of returns a script's hooks.
func Of(ts *testscript.TestScript) Hooks { return ts.Value(Key{}).(Hooks) }
