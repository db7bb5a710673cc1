// Package cli is flowd's command line. A flowd with steps or workflows of its own is a main that calls [Main].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// Options say what a flowd is made of.
type Options struct {
	// Steps are all that its workflows may use.
	Steps []step.Definition
	// Workflows has a folder for each workflow that is run as builtin:NAME. It may be nil.
	Workflows fs.FS
}

// Main runs the command line, and exits with 0, with 1 for a failure, or with 2 for misuse.
func Main(options Options) {
	// All that client-go would log reaches the user through the engine, in its own words and with secrets masked.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, options, os.Args[1:], os.Stdout, os.Stderr))
}

// A misuse is a mistake on the command line that only a command itself can find.
type misuse struct{ error }

func execute(ctx context.Context, options Options, args []string, stdout, stderr io.Writer) int {
	if err := compile.CheckSteps(options.Steps); err != nil {
		fmt.Fprintln(stderr, "flowd:", err)
		return 1
	}
	understood := false
	root := &cobra.Command{
		Use:              "flowd",
		Short:            "Run Kubernetes controllers that are written as YAML workflows",
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { understood = true },
	}
	root.AddCommand(
		newInitCommand(options), newValidateCommand(options), newRenderCommand(options), newDiffCommand(options), newTestCommand(options),
		newExplainCommand(options), newSchemaCommand(options), newGraphCommand(options), newEvalCommand(options), newSandboxCommand(),
		newRunCommand(options), newStatusCommand(options), newApproveCommand(options), newTriggerCommand(options), newReleaseCommand(options),
		newRBACCommand(options), newBundleCommand(options),
		newVersionCommand(),
	)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addCompletion(root, options)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !understood || errors.As(err, new(misuse)):
		fmt.Fprintf(stderr, "flowd: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return 2
	case len(schema.Diagnostics(err)) > 0:
		fmt.Fprintln(stderr, err)
	default:
		fmt.Fprintln(stderr, "flowd:", err)
	}
	return 1
}

const modulePath = "flowd.dev/flowd"

// version is that of flowd's module, also in a program that only imports it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == modulePath && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print flowd's version",
		Example: "  flowd version",
		Args:    cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "flowd %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
