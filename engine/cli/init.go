package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/tools/reference"
	"flowd.dev/flowd/engine/internal/tools/scaffold"
)

const madeByInit = `Made %s:
  workflow.yaml    %s
  workflow.txtar   its test, for flowd test
  samples/         objects for the test, and for flowd render
  .flowd/          the JSON Schema, for completion in your editor
`

func newInitCommand(options Options) *cobra.Command {
	var api bool
	cmd := &cobra.Command{
		Use:   "init NAME",
		Short: "Make a folder with a working workflow and its test",
		Long: `Make the folder NAME, with a workflow of that name, its golden test, and the JSON Schema
for editors. The folder must be new or empty.`,
		Example: `  flowd init demo
  flowd test demo
  flowd init sites --api`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder to make, as in: flowd init demo")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			sample, what := scaffold.Watch, "a controller that gives each team's namespaces a quota"
			if api {
				sample, what = scaffold.API, "a kind of your own, Site, and the controller that serves it"
			}
			jsonSchema, err := reference.JSONSchema(options.Steps)
			if err == nil {
				err = scaffold.Write(args[0], sample, jsonSchema)
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), madeByInit, args[0], what)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&api, "api", false, "start from a workflow with a kind of its own, its status and a teardown")
	return cmd
}
