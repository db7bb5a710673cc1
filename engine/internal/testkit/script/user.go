package script

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// A UserScript is how flowd test runs one script.
type UserScript struct {
	// Folder is the absolute path of the folder that holds the script.
	Folder string
	// Patience is how long a command waits for a match, unless the script sets $PATIENCE.
	Patience time.Duration
	// Updater is nil unless expected files are to be rewritten.
	Updater *Updater
}

// Params adds to what [Params] returned. When ctx ends, so does the script.
func (user UserScript) Params(ctx context.Context, params testscript.Params) testscript.Params {
	afterSetup(&params, func(env *testscript.Env, s *session) {
		forget := context.AfterFunc(ctx, s.clusters.home.sandbox.Stop)
		env.Defer(func() { forget() })
		env.Setenv(hereVariable, user.Folder)
		env.Values[updaterKey{}] = user.Updater
	})
	for name, run := range params.Cmds {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			ts.Check(ctx.Err())
			// Only an expectation times out in ordinary use. Other commands keep the longer default, for slow machines.
			expects := strings.HasPrefix(name, "expect") || name == "on" && len(args) > 1 && strings.HasPrefix(args[1], "expect")
			if expects && ts.Getenv("PATIENCE") == "" {
				ts.Setenv("PATIENCE", user.Patience.String())
				defer ts.Setenv("PATIENCE", "")
			}
			run(ts, negated, args)
			if u := user.Updater; u != nil {
				maps.Copy(u.used, u.reading)
			}
		}
	}
	params.UpdateScripts = user.Updater != nil
	return params
}
