package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/store/workflowcrd"
	"flowd.dev/flowd/engine/internal/tools/reference"
	"flowd.dev/flowd/engine/internal/tools/scaffold"
)

func newSchemaCommand(options Options) *cobra.Command {
	var crd bool
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of workflow files, for editors",
		Long: `Print a JSON Schema of workflows and files of steps, with the inputs of each step that this
flowd has. An editor that uses yaml-language-server finds it by a comment at the top of a file:

  # yaml-language-server: $schema=` + scaffold.SchemaFile,
		Example: "  flowd schema > " + scaffold.SchemaFile + "\n  flowd schema --crd | kubectl apply --server-side -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if crd {
				_, err := fmt.Fprint(cmd.OutOrStdout(), workflowcrd.CRD)
				return err
			}
			text, err := reference.JSONSchema(options.Steps)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&crd, "crd", false, "print the CustomResourceDefinition of the Workflow resource instead")
	return cmd
}
