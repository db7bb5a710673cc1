package scripttest

import (
	"errors"
	"net/http"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/internal/testkit/crash"
	"flowd.dev/flowd/engine/internal/testkit/script"
	"flowd.dev/flowd/engine/internal/testkit/testrun"
)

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
	test := testrun.Crash{Sample: options.Sample, Seed: options.Seed}
	for _, text := range options.At {
		point, err := crash.ParsePoint(text)
		if err != nil {
			t.Fatal(err)
		}
		test.At = append(test.At, point)
	}
	result, err := test.Test(t.Context(), params, path, func(text string) { t.Log(text) })
	var failure *crash.Failure
	switch {
	case errors.As(err, &failure):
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
