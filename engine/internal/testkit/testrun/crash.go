package testrun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/testkit/crash"
	"flowd.dev/flowd/engine/internal/testkit/script"
	"flowd.dev/flowd/internal/lazyregexp"
)

// Crash crash-tests one script, and supplies the check's Run. The params come from script.Params. With verbose, the
// result has the whole log of the last run. If a kill is to blame for the error, that is a *crash.Failure.
func Crash(ctx context.Context, c crash.Check, params testscript.Params, path string, verbose bool) (Result, error) {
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
	var run *script.CrashRun
	c.Run = func(plan crash.Plan) *crash.Record {
		run = script.NewCrashRun(plan, run)
		last, result.Log = file.run(run.Params(params), verbose)
		record, complete := run.Record()
		switch {
		case last != Passed:
			record.Failure = result.Log + "\n"
		case !complete:
			record.Failure = "the script ends with stop, so it has no end state to compare"
		}
		return record
	}
	result.Covered, err = c.Do(ctx)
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
	check, path := *r.Crash, result.Path
	check.Progress = func(text string) { fmt.Fprintf(r.Progress, "%s: %s\n", path, text) }
	*result, err = Crash(ctx, check, params, path, r.Verbose)
	failure, killed := errors.AsType[*crash.Failure](err)
	if !killed {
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

var plainWord = lazyregexp.New(`^[\w./-]+$`)
