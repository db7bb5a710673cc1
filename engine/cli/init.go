package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/tools/reference"
	"flowd.dev/flowd/engine/internal/tools/scaffold"
)

const madeByInit = `Made %s:
  workflow.yaml    a controller that gives each team's namespaces a quota
  workflow.txtar   its test, for flowd test
  samples/         objects for the test, and for flowd render
  .flowd/          the JSON Schema, for completion in your editor
`

func newInitCommand(options Options) *cobra.Command {
	return &cobra.Command{
		Use:   "init NAME",
		Short: "Make a folder with a working workflow and its test",
		Long: `Make the folder NAME, with a workflow of that name, its golden test, and the JSON Schema
for editors. The folder must be new or empty.`,
		Example: `  flowd init demo
  flowd test demo`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder to make, as in: flowd init demo")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			jsonSchema, err := reference.JSONSchema(options.Steps)
			if err == nil {
				err = scaffold.Write(args[0], jsonSchema)
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), madeByInit, args[0])
			}
			return err
		},
	}
}
