// Package sandboxtest gives the engine's Go tests a control plane, and skips them under go test -short.
package sandboxtest

import (
	"flag"
	"os"
	"runtime"
	"strconv"
	"testing"

	"flowd.dev/flowd/engine/internal/testkit/sandbox"
)

// Binaries finds the sandbox's programs, and fetches them first if they are not cached.
func Binaries(t testing.TB) sandbox.Binaries {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	binaries, err := sandbox.Find(t.Context(), sandbox.Source{Progress: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	return binaries
}

// Start starts a sandbox that lasts until the test ends, and waits for its controllers' first work.
func Start(t testing.TB, options sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	_, options.Frugal = t.(*testing.T) // A benchmark gets the whole machine.
	box, err := sandbox.Start(t.Context(), Binaries(t), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Stop)
	if err := box.AwaitControllers(t.Context()); err != nil {
		t.Fatal(err)
	}
	return box
}

// Overlap makes more parallel tests run at once than there are cores, since they mostly wait for Kubernetes.
// Call it from TestMain. A -parallel on the command line still applies.
func Overlap() {
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+2)) // Every test binary has this flag.
}
