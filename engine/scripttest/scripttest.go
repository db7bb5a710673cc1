// Package scripttest runs golden tests of workflows under go test, each script on a sandbox that is as good as new.
// The script commands are described in docs/testing.md.
package scripttest

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/script"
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
