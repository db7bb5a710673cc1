package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"flowd.dev/flowd/engine/internal/compile"
	"flowd.dev/flowd/engine/internal/controller"
	"flowd.dev/flowd/engine/internal/egress"
	"flowd.dev/flowd/engine/internal/loader"
	"flowd.dev/flowd/engine/internal/program"
)

type runCommand struct {
	options Options
	cluster clusterFlags
	params  paramFlags
	verbose bool
}

func newRunCommand(options Options) *cobra.Command {
	r := &runCommand{options: options}
	cmd := &cobra.Command{
		Use:   "run WORKFLOW...",
		Short: "Run workflows against a cluster",
		Long: `Run workflows against a cluster until stopped. A WORKFLOW is a file, a folder, or builtin:NAME.

Edits to the files take effect at once. After a bad edit the last good version goes on.
Stopping changes nothing in the cluster; to retire a workflow, see flowd release.`,
		Example: `  flowd run team-quota.yaml --param pods=100
  flowd run builtin:NAME --kubeconfig ./kubeconfig`,
		Args: needWorkflow,
		RunE: r.run,
	}
	r.cluster.addTo(cmd)
	r.params.addTo(cmd)
	cmd.Flags().BoolVarP(&r.verbose, "verbose", "v", false, "also log status writes, and runs that change nothing")
	return cmd
}

func needWorkflow(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name a workflow: a file, a folder, or builtin:NAME")
	}
	return nil
}

func (r *runCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	conn, connectErr := r.cluster.connect()
	files, err := loader.New(args, r.options.Workflows, compile.Options{Steps: r.options.Steps, Namespace: conn.stateNamespace, Params: r.params})
	var programs []*program.Program
	if err == nil {
		programs, err = files.First()
	}
	// A mistake in a workflow comes first: it can be mended without a cluster.
	if err = cmp.Or(err, connectErr); err != nil {
		return err
	}
	fmt.Fprint(cmd.ErrOrStderr(), loader.Warnings(programs))
	if err := conn.client.Ping(ctx); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}

	log := newLogger(cmd.ErrOrStderr(), r.verbose)
	log.Info("connected", "server", conn.client.Host(), "stateNamespace", conn.stateNamespace, "version", version())
	engine := controller.New(controller.Options{Client: conn.client, StateNamespace: conn.stateNamespace, Clock: controller.SystemClock{}, Log: log, Dial: egress.Anywhere})
	engine.Set(programs)
	err = files.Watch(ctx, log, engine.Set)
	engine.Stop()
	log.Info("stopped")
	return err
}

func newLogger(out io.Writer, verbose bool) *slog.Logger {
	options := &tint.Options{TimeFormat: time.RFC3339, NoColor: true}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		options.TimeFormat, options.NoColor = time.TimeOnly, os.Getenv("NO_COLOR") != ""
	}
	if verbose {
		options.Level = slog.LevelDebug
	}
	return slog.New(tint.NewTextHandler(out, options))
}
