package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/sandbox"
	"flowd.dev/flowd/engine/internal/script"
	"flowd.dev/flowd/engine/internal/testrun"
)

type testCommand struct {
	options      testrun.Options
	match, junit string
}

func newTestCommand(options Options) *cobra.Command {
	t := &testCommand{options: testrun.Options{Flowd: script.Options{Steps: options.Steps, Workflows: options.Workflows}}}
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run golden tests, each on a fresh local control plane",
		Long: `Run the .txtar scripts in and under each PATH, or under the current folder.

A script starts workflows, applies objects and says what it expects. A file that it does not
hold itself is looked for beside it. Each script gets a fresh sandbox, whose binaries the first
run downloads or builds. Your own cluster is not touched.

For the commands of a script, see flowd explain scripts.`,
		Example: `  flowd test demo
  flowd test --run quota --update
  flowd test --junit report.xml`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"txtar"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE:              t.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&t.options.Update, "update", false, "rewrite the files that expect and cmp compare with, to fit what happened")
	flags.StringVar(&t.match, "run", "", "run only the scripts whose path matches `REGEXP`")
	flags.BoolVarP(&t.options.Verbose, "verbose", "v", false, "show each command and flowd's log, also for scripts that pass")
	flags.StringVar(&t.junit, "junit", "", "also write the results to `FILE`, as JUnit XML")
	flags.BoolVar(&t.options.Crashing, "crash", false, "kill and restart flowd after each of its writes")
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
