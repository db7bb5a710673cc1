// Package scripttest runs golden tests of workflows under go test, each script on a sandbox that is as good as new.
// The script commands are described in docs/testing.md.
package scripttest

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/engine/internal/testkit/crash"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/script"
	"flowd.dev/flowd/engine/internal/testkit/testrun"
)

// Params gives testscript the commands and the set-up for a flowd made of these options. Set Dir or Files in it,
// and pass it to testscript.Run. The sandbox's binaries are fetched first if they are not cached, and its kubectl is on
// PATH. Tests that have called Params and have not yet ended share their sandboxes, which are reset between scripts.
func Params(t testing.TB, options cli.Options) testscript.Params {
	t.Helper()
	binaries, err := sandbox.Find(t.Context(), sandbox.Source{Progress: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	if err := binaries.LinkKubectl(bin); err != nil {
		t.Fatal(err)
	}
	return script.Params(script.Options{Steps: options.Steps, Workflows: options.Workflows}, sharedPool(t, binaries), bin)
}

// shared is the pool of all tests that have called Params and have not yet ended.
var shared struct {
	sync.Mutex
	pool  *sandbox.Pool
	users int
}

func sharedPool(t testing.TB, binaries sandbox.Binaries) *sandbox.Pool {
	shared.Lock()
	defer shared.Unlock()
	if shared.users++; shared.users == 1 {
		shared.pool = sandbox.NewPool(context.Background(), binaries)
	}
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		if shared.users--; shared.users == 0 {
			shared.pool.Close()
		}
	})
	return shared.pool
}

// CrashOptions are the flags --crash-sample, --crash-seed and --crash-at of flowd test.
// The zero value tries every kill.
type CrashOptions struct {
	Sample int
	Seed   uint64
	At     []string
}

// Crash does for one script what flowd test --crash does. The params come from [Params], and may have more commands.
func Crash(t testing.TB, params testscript.Params, path string, options CrashOptions) {
	t.Helper()
	check := crash.Check{Sample: options.Sample, Seed: options.Seed, Progress: func(text string) { t.Log(text) }}
	for _, text := range options.At {
		point, err := crash.ParsePoint(text)
		if err != nil {
			t.Fatal(err)
		}
		check.At = append(check.At, point)
	}
	result, err := testrun.Crash(t.Context(), check, params, path, false)
	switch failure, killed := errors.AsType[*crash.Failure](err); {
	case killed:
		t.Errorf("%s: %v\nTo replay it, set CrashOptions.At to %q", path, err, failure.Kills)
	case err != nil:
		t.Errorf("%s: %v", path, err)
	case result.Outcome == testrun.Skipped:
		t.Skip(result.Log)
	default:
		t.Log(result.Covered)
	}
}

// Service wraps a stand-in that a command of your own starts, so that [Crash] counts the requests to it as writes,
// as it does those to serve. The name is for messages.
func Service(ts *testscript.TestScript, name string, handler http.Handler) http.Handler {
	return script.Service(ts, name, handler)
}
