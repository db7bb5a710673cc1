// Package script implements the commands of golden tests. Each script gets a control plane that is as good as new,
// and a flowd in this process whose clock it moves and whose requests it sees.
package script

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/scripthook"
)

// defaultPatience is how long a command waits for a match, unless the script sets $PATIENCE.
const defaultPatience = 60 * time.Second

// crashCondition is true in the replays of a crash test.
const crashCondition = "crash"

// Options say what the flowd under test is made of.
type Options struct {
	Steps     []step.Definition
	Workflows fs.FS
}

// Params has the commands and the set-up, and is to be completed with the scripts to run.
// The folder bin comes first on each script's PATH.
func Params(options Options, pool *sandbox.Pool, bin string) testscript.Params {
	params := testscript.Params{Cmds: map[string]func(*testscript.TestScript, bool, []string){}}
	params.Condition = func(name string) (bool, error) {
		if name != crashCondition {
			return false, fmt.Errorf("unknown condition %q", name)
		}
		return false, nil
	}
	for _, c := range commands {
		params.Cmds[c.name] = c.execute
	}
	fieldChecks := &sync.Map{}
	params.Setup = func(env *testscript.Env) (err error) {
		s := &session{clusters: &clusters{pool: pool, remotes: map[string]*cluster{}}, servers: map[string]*server{}}
		s.flowd = &runner{options: options, clock: newClock(), fieldChecks: fieldChecks}
		if run, isCrashTest := env.Values[crashRunKey{}].(*CrashRun); isCrashTest {
			run.join(s)
		}
		if s.clusters.home, err = s.clusters.open(env.Defer); err != nil {
			return err
		}
		s.flowd.sandbox = s.clusters.home.sandbox
		env.Defer(s.flowd.close)
		env.Values[scripthook.Key{}] = s
		kubeconfig := filepath.Join(env.Getenv("TMPDIR"), "kubeconfig")
		env.Setenv("KUBECONFIG", kubeconfig)
		env.Setenv("KUBECACHEDIR", env.Getenv("TMPDIR"))
		env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
		return os.WriteFile(kubeconfig, s.clusters.home.kubeconfig, 0o600)
	}
	return params
}

// A session is all that one script acts on. Each group of commands is given only its own part of it.
type session struct {
	flowd    *runner
	clusters *clusters
	servers  map[string]*server
}

func sessionOf(ts *testscript.TestScript) *session { return scripthook.Of(ts).(*session) }

// NoRealTime implements [scripthook.Hooks].
func (s *session) NoRealTime() { s.flowd.clock.virtualOnly = true }

// Hang implements [scripthook.Hooks].
func (s *session) Hang(r *http.Request, until <-chan struct{}) { s.flowd.calls.hang(r, until) }

// Await implements [scripthook.Hooks].
func (*session) Await(ts *testscript.TestScript, check func() error) {
	command{run: func(_ *session, c call) error { return c.eventually(check) }}.execute(ts, false, nil)
}

// beginAction comes when flowd is at rest, before a command that changes something.
func (s *session) beginAction(c call) {
	if run := s.flowd.crashRun; run != nil {
		c.ts.Check(run.beginAction(c, s.clusters))
	}
	s.flowd.requests.reset()
}

// A call is one line of a script.
type call struct {
	files
	ctx  context.Context
	args []string
	// negated is true after "!".
	negated bool
	waiter  waiter
}

// A waiter repeats a check until it passes, and otherwise returns its last error.
type waiter interface {
	// poll only lets time pass between checks.
	poll(ctx context.Context, check func() error) error
	// await also ends flowd's back-offs, since the check may be waiting for a retry.
	await(ctx context.Context, check func() error) error
}

// eventually waits until check passes. After "!" it checks once.
func (c call) eventually(check func() error) error {
	if c.negated {
		return check()
	}
	return c.waiter.await(c.ctx, check)
}

// regexp ends the script on a mistake. If it returned an error, a line with "!" would wrongly pass.
func (c call) regexp(text string) *regexp.Regexp {
	pattern, err := regexp.Compile("(?m)" + text)
	c.ts.Check(err)
	return pattern
}

var errUsage = errors.New("usage")

func (c command) execute(ts *testscript.TestScript, negated bool, args []string) {
	patience := defaultPatience
	if given := ts.Getenv("PATIENCE"); given != "" {
		var err error
		patience, err = time.ParseDuration(given)
		ts.Check(err)
	}
	s := sessionOf(ts)
	flowd := s.flowd
	flowd.inUse.Lock()
	defer flowd.inUse.Unlock()
	extra := flowd.crashRun.extraPatience(ts)

	// Letting flowd finish first makes a script's outcome independent of timing. A short patience must not cut it off.
	ctx, cancel := context.WithTimeout(context.Background(), max(patience, defaultPatience)+extra)
	defer cancel()
	if err := flowd.settle(ctx); err != nil {
		flowd.log.showNew(ts)
		ts.Fatalf("%v", err)
	}
	ctx, cancel = context.WithTimeout(context.Background(), patience+extra)
	defer cancel()
	line := call{files{ts}, ctx, args, negated, flowd}
	if c.acts {
		s.beginAction(line)
	}
	excused := flowd.crashRun.excuses(c.name, negated, args)
	line.negated = negated || excused // An excused command does not wait.
	err := errUsage
	if c.accepts(args) {
		err = c.run(s, line)
	}
	flowd.log.showNew(ts)
	switch {
	case errors.Is(err, errUsage):
		ts.Fatalf("usage: %s %s", c.name, c.usage)
	case err != nil && negated:
		fmt.Fprintln(ts.Stderr(), err)
	case excused:
	case err != nil:
		ts.Fatalf("%v", err)
	case negated:
		ts.Fatalf("unexpected success")
	}
}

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
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		forget := context.AfterFunc(ctx, env.Values[scripthook.Key{}].(*session).flowd.sandbox.Stop)
		env.Defer(func() { forget() })
		env.Setenv(hereVariable, user.Folder)
		env.Values[updaterKey{}] = user.Updater
		return nil
	}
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
