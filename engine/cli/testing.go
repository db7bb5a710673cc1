package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/testkit/crash"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/script"
	"flowd.dev/flowd/engine/internal/testkit/testrun"
)

type testCommand struct {
	options      testrun.Options
	match, junit string
	crashing     bool
	crash        crash.Check
}

func newTestCommand(options Options) *cobra.Command {
	t := &testCommand{options: testrun.Options{Flowd: script.Options{Steps: options.Steps, Workflows: options.Workflows}}}
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run golden tests, each on an empty local control plane",
		Long: `Run the .txtar scripts in and under each PATH, or under the current folder.

A script starts workflows, applies objects and says what it expects. A file that it does not
hold itself is looked for beside it. Each script gets a sandbox that is as good as new, whose
binaries the first run downloads or builds. Your own cluster is not touched.

For the commands of a script, see flowd explain scripts.`,
		Example: `  flowd test demo
  flowd test --run quota --update
  flowd test --junit report.xml
  flowd test --crash
  flowd test --crash-sample 2 --crash-seed 7`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"txtar"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE:              t.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&t.options.Update, "update", false, "rewrite the files that expect and cmp compare with, to fit what happened")
	flags.StringVar(&t.match, "run", "", "run only the scripts whose path matches `REGEXP`")
	flags.BoolVarP(&t.options.Verbose, "verbose", "v", false, "show each command and flowd's log, also for scripts that pass")
	flags.StringVar(&t.junit, "junit", "", "also write the results to `FILE`, as JUnit XML")
	flags.BoolVar(&t.crashing, "crash", false, "replay each script with flowd killed before and after each write, and require the same outcome")
	flags.IntVar(&t.crash.Sample, "crash-sample", 0, "like --crash, but after the replay with every kill, stop after `N` more")
	flags.Uint64Var(&t.crash.Seed, "crash-seed", 1, "which kills share a replay, and so which are in a sample")
	flags.Func("crash-at", "like --crash, but kill flowd only at `POINT`, as a failure names it; may be repeated", func(text string) error {
		point, err := crash.ParsePoint(text)
		t.crash.At = append(t.crash.At, point)
		return err
	})
	flags.DurationVar(&t.options.Patience, "patience", 10*time.Second, "how long an expectation waits for a match")
	return cmd
}

func (t *testCommand) run(cmd *cobra.Command, paths []string) error {
	match, err := regexp.Compile(t.match)
	if err != nil {
		return misuse{fmt.Errorf("--run: %w", err)}
	}
	if t.options.Patience <= 0 {
		return misuse{errors.New("--patience must be above zero")}
	}
	// As in flowd test --junit a.txtar b.txtar, where the report's name was forgotten.
	if filepath.Ext(t.junit) == ".txtar" {
		return misuse{fmt.Errorf("--junit would overwrite the script %s; give it a name such as report.xml", t.junit)}
	}
	if err := t.chooseCrash(cmd); err != nil {
		return misuse{err}
	}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	scripts, err := testrun.Find(paths, match)
	if err != nil {
		return err
	}
	if t.options.Binaries, err = sandbox.Find(cmd.Context(), sandbox.Source{Progress: cmd.ErrOrStderr()}); err != nil {
		return err
	}
	var results []testrun.Result
	err = testrun.Run(cmd.Context(), scripts, t.options, func(result testrun.Result) {
		results = append(results, result)
		fmt.Fprint(cmd.OutOrStdout(), result.Text(t.options.Verbose))
	})
	if failed := testrun.Count(results, testrun.Failed); err == nil && failed > 0 {
		err = fmt.Errorf("%d of %d failed", failed, len(results))
	}
	return errors.Join(err, t.writeJUnit(results))
}

func (t *testCommand) chooseCrash(cmd *cobra.Command) error {
	sampled := cmd.Flags().Changed("crash-sample")
	switch {
	case !t.crashing && !sampled && t.crash.At == nil:
		if cmd.Flags().Changed("crash-seed") {
			return errors.New("--crash-seed needs --crash or --crash-sample")
		}
		return nil
	case t.options.Update:
		return errors.New("a crash test cannot --update; do that first")
	case sampled && t.crash.At != nil:
		return errors.New("give --crash-sample or --crash-at, not both")
	case sampled && t.crash.Sample < 1:
		return errors.New("--crash-sample must be at least 1")
	}
	t.options.Crash, t.options.Progress = &t.crash, cmd.ErrOrStderr()
	return nil
}

func (t *testCommand) writeJUnit(results []testrun.Result) error {
	if t.junit == "" {
		return nil
	}
	report, err := testrun.JUnit(results)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(t.junit), 0o777); err != nil {
		return err
	}
	return os.WriteFile(t.junit, report, 0o666)
}
