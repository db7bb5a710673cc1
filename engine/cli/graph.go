package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/compile"
	"flowd.dev/flowd/engine/internal/graph"
	"flowd.dev/flowd/engine/internal/loader"
	"flowd.dev/flowd/engine/internal/source"
)

func newGraphCommand(options Options) *cobra.Command {
	var params paramFlags
	cmd := &cobra.Command{
		Use:   "graph WORKFLOW",
		Short: "Draw a workflow as a Mermaid flowchart",
		Long: `Print a workflow's triggers and steps as a Mermaid flowchart, which GitHub and GitLab
draw in a mermaid code block. A WORKFLOW is a file, a folder, or builtin:NAME.`,
		Example: "  flowd graph demo > demo.mmd",
		Args:    cobra.MatchAll(needWorkflow, cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := loader.New(args, options.Workflows, compile.Options{Steps: options.Steps, Params: params})
			if err != nil {
				return err
			}
			if _, err := files.First(); err != nil {
				return err
			}
			from, err := source.Open(args[0], options.Workflows)
			if err != nil {
				return err
			}
			snapshot, err := from.Load()
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), graph.Mermaid(snapshot.Workflows))
			return err
		},
	}
	params.addTo(cmd)
	return cmd
}
