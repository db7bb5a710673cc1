package testrun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/testkit/crash"
	"flowd.dev/flowd/engine/internal/testkit/script"
)

// A Crash says how much of a crash test to run. Sample, Seed and At are as in crash.Check.
type Crash struct {
	Sample int
	Seed   uint64
	At     []crash.Point
	// Verbose keeps the whole log of the last run.
	Verbose bool
}

// Test crash-tests one script. The params come from script.Params.
// If a kill is to blame for the error, that is a *crash.Failure.
func (c Crash) Test(ctx context.Context, params testscript.Params, path string, progress func(string)) (Result, error) {
	result := Result{Path: path, Outcome: Failed}
	scratch, err := os.MkdirTemp("", "flowd-crash-")
	if err != nil {
		return result, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	file, err := openScript(path, filepath.Join(scratch, "test.txtar"))
	if err != nil {
		return result, err
	}
	file.archive.Comment = fmt.Appendf(slices.Clip(file.archive.Comment), "# At its end flowd is restarted.\n%s\n", script.EndOfScript)
	if err := os.WriteFile(file.working, txtar.Format(file.archive), 0o600); err != nil {
		return result, err
	}
	var last Outcome
	check := crash.Check{Sample: c.Sample, Seed: c.Seed, At: c.At, Progress: progress, Run: func(plan crash.Plan) *crash.Record {
		run := script.NewCrashRun(plan)
		last, result.Log = file.run(run.Params(params), c.Verbose)
		record, complete := run.Record()
		switch {
		case last != Passed:
			record.Failure = result.Log + "\n"
		case !complete:
			record.Failure = "the script ends with stop, so it has no end state to compare"
		}
		return record
	}}
	result.Covered, err = check.Do(ctx)
	switch {
	case err == nil:
		result.Outcome = Passed
	case last == Skipped:
		result.Outcome, err = Skipped, nil
	default:
		result.Log = ""
	}
	return result, err
}

func (r *runner) crashTest(ctx context.Context, params testscript.Params, result *Result) (err error) {
	options, path := *r.Crash, result.Path
	options.Verbose = r.Verbose
	*result, err = options.Test(ctx, params, path, func(text string) { fmt.Fprintf(r.Progress, "%s: %s\n", path, text) })
	var failure *crash.Failure
	if !errors.As(err, &failure) {
		return err
	}
	command := "flowd test " + shellWord(path)
	for _, point := range failure.Kills {
		command += " --crash-at " + shellWord(point.String())
	}
	return fmt.Errorf("%w\nTo replay it: %s", err, command)
}

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)
