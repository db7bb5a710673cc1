package script

import (
	"context"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// A UserScript is how flowd test runs one script.
type UserScript struct {
	// Folder is the absolute path of the one that the script lies in, and Bin of one to put first on PATH.
	Folder, Bin string
	// Patience is how long a command waits for a match, unless the script sets $PATIENCE.
	Patience time.Duration
	// Updater is nil unless expected files are to be rewritten.
	Updater *Updater
}

// comeToRest does only what comes before every command.
var comeToRest = command{run: func(call) error { return nil }}

// UserParams are Params for one script. When ctx ends, so does the script.
func (s *Suite) UserParams(ctx context.Context, user UserScript) testscript.Params {
	params := s.Params()
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		forget := context.AfterFunc(ctx, env.Values[worldKey{}].(*world).home.sandbox.Stop)
		env.Defer(func() { forget() })
		env.Setenv(hereVariable, user.Folder)
		env.Setenv("PATH", user.Bin+string(os.PathListSeparator)+env.Getenv("PATH"))
		env.Setenv("KUBECACHEDIR", env.Getenv("TMPDIR"))
		env.Values[updaterKey{}] = user.Updater
		return nil
	}
	for name, run := range params.Cmds {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			ts.Check(ctx.Err())
			// Only an expectation runs out of patience in ordinary use. The rest keep theirs, for slow machines.
			expects := strings.HasPrefix(name, "expect") || name == "on" && len(args) > 1 && strings.HasPrefix(args[1], "expect")
			if expects && ts.Getenv("PATIENCE") == "" {
				comeToRest.execute(ts, false, nil)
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
