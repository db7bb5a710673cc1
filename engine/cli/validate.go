package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/tools/validate"
)

func newValidateCommand(options Options) *cobra.Command {
	var params paramFlags
	var crds []string
	var output string
	var strict bool
	cmd := &cobra.Command{
		Use:   "validate WORKFLOW...",
		Short: "Find the mistakes in workflows, with no cluster",
		Long: `Report every mistake in workflows as file:line:col: message, and exit with 1 if there is one.

Paths such as self.spec.replicas, and the objects to apply, are checked against the schemas of
the built-in kinds, of the workflow's own CRDs and of those given with --crds.

A WORKFLOW is a file, a folder or builtin:NAME. Required params need not be given.`,
		Example: `  flowd validate team-quota.yaml
  flowd validate my-workflow --crds config/crd -o json
  kubectl get crd -o yaml | flowd validate my-workflow --crds /dev/stdin`,
		Args: needWorkflow,
		RunE: func(cmd *cobra.Command, args []string) error {
			if output != "text" && output != "json" {
				return misuse{fmt.Errorf("--output must be text or json, not %q", output)}
			}
			report := validate.Run(validate.Request{
				Workflows: args, Builtin: options.Workflows, CRDs: crds,
				Options: compile.Options{Steps: options.Steps, Params: params},
			})
			if err := printFindings(report, output, cmd.OutOrStdout(), cmd.ErrOrStderr()); err != nil {
				return err
			}
			switch {
			case !report.Valid:
				return errors.New(report.Summary())
			case strict && len(report.Findings) > 0:
				return errors.New("there are warnings, and --warnings-as-errors is set")
			case output == "text":
				fmt.Fprintln(cmd.ErrOrStderr(), report.Summary())
			}
			return nil
		},
	}
	params.addTo(cmd)
	cmd.Flags().StringArrayVar(&crds, "crds", nil, "read CustomResourceDefinitions from this file or folder `PATH`; may be repeated")
	cmd.Flags().StringVarP(&output, "output", "o", "text", "print the findings in this `FORMAT`: text or json")
	cmd.Flags().BoolVar(&strict, "warnings-as-errors", false, "exit with 1 for a warning too")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return cmd
}

func printFindings(report *validate.Report, format string, stdout, stderr io.Writer) error {
	if format == "json" {
		return value.WriteJSON(stdout, report, "  ")
	}
	printLines(stdout, report.Findings)
	if len(report.Unchecked) > 0 {
		fmt.Fprintf(stderr, "Only metadata was checked for %s; give --crds to check the rest.\n", strings.Join(report.Unchecked, ", "))
	}
	return nil
}
