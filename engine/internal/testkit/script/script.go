// Package script is the commands of golden tests. Each script gets a fresh control plane, and an engine in this
// process whose clock it moves and whose requests it sees.
package script

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/step"
)

// defaultPatience is how long a command waits for a match, unless the script sets $PATIENCE.
const defaultPatience = 60 * time.Second

// Options say what the flowd under test is made of.
type Options struct {
	Steps     []step.Definition
	Workflows fs.FS
}

// A Suite runs scripts.
type Suite struct {
	options Options
	pool    *sandbox.Pool
}

// NewSuite runs each script on sandboxes from the pool.
func NewSuite(options Options, pool *sandbox.Pool) *Suite {
	return &Suite{options: options, pool: pool}
}

type worldKey struct{}

// Params are to be completed with the scripts to run.
func (s *Suite) Params() testscript.Params {
	params := testscript.Params{Setup: s.setUp, Condition: ordinaryCondition, Cmds: map[string]func(*testscript.TestScript, bool, []string){}}
	for _, c := range commands {
		params.Cmds[c.name] = c.execute
	}
	return params
}

func (s *Suite) setUp(env *testscript.Env) error {
	w := &world{options: s.options, pool: s.pool, remotes: map[string]*site{}, clock: newClock()}
	var err error
	if w.home, err = w.openSite(env.Defer); err != nil {
		return err
	}
	env.Defer(w.stopEngine)
	kubeconfig := filepath.Join(env.Getenv("TMPDIR"), "kubeconfig")
	env.Setenv("KUBECONFIG", kubeconfig)
	if err := os.WriteFile(kubeconfig, w.home.kubeconfig, 0o600); err != nil {
		return err
	}
	env.Values[worldKey{}] = w
	return nil
}

// A world is what one script acts on.
type world struct {
	options Options
	pool    *sandbox.Pool
	// home is the cluster that flowd runs against.
	home    *site
	remotes map[string]*site

	clock    *clock
	requests recorder
	log      logBuffer
	// engine is nil while flowd is down, and launch is how it was last started.
	engine *engine
	launch *launch

	servers map[string]*server

	trial *Trial
	// turn is held by the command that is running.
	turn sync.Mutex
}

// A call is one line of a script.
type call struct {
	*world
	*site
	ts   *testscript.TestScript
	ctx  context.Context
	args []string
	// negated is true after "!".
	negated bool
}

var errUsage = errors.New("usage")

func (c command) execute(ts *testscript.TestScript, negated bool, args []string) {
	patience := defaultPatience
	if given := ts.Getenv("PATIENCE"); given != "" {
		var err error
		patience, err = time.ParseDuration(given)
		ts.Check(err)
	}
	w := ts.Value(worldKey{}).(*world)
	w.turn.Lock()
	defer w.turn.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), patience+w.trial.patience(ts))
	defer cancel()
	line := call{w, w.home, ts, ctx, args, negated}

	// Letting flowd finish first makes a script's outcome independent of timing.
	if err := line.settle(); err != nil {
		line.showLog()
		ts.Fatalf("%v", err)
	}
	if c.acts {
		line.beginAction()
	}
	excused := w.trial.excuses(c.name, negated, args)
	line.negated = negated || excused // It looks once.
	err := c.run(line)
	line.showLog()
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

func (c call) showLog() {
	if lines := c.log.unshown(); lines != "" {
		c.ts.Logf("%s", lines)
	}
}

// eventually looks until check passes, and else gives its last complaint. After "!" it looks once.
func (c call) eventually(check func() error) error {
	var last error
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		c.revive()
		err := check()
		if err == nil || c.negated {
			return err
		}
		if last == nil || c.ctx.Err() == nil {
			last = err
		}
		select {
		case <-c.ctx.Done():
			return last
		case <-c.sandbox.Done():
			return errors.Join(last, c.sandbox.Err())
		case <-time.After(pause):
		}
	}
}
