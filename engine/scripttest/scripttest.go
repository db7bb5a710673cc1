// Package scripttest runs golden tests of workflows under go test, each script on a fresh sandbox.
// The script commands are described in docs/testing.md.
package scripttest

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/engine/internal/sandbox"
	"flowd.dev/flowd/engine/internal/script"
)

// Params gives testscript the commands and the set-up for a flowd made of these options. Set Dir or Files in it,
// and pass it to testscript.Run. The sandbox's binaries are fetched first if they are not cached.
func Params(t testing.TB, options cli.Options) testscript.Params {
	t.Helper()
	binaries, err := sandbox.Find(t.Context(), sandbox.Source{Progress: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	suite := script.NewSuite(script.Options{Steps: options.Steps, Workflows: options.Workflows}, binaries)
	t.Cleanup(suite.Close)
	return suite.Params()
}
