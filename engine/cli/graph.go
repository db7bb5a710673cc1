package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/tools/graph"
)

func newGraphCommand(options Options) *cobra.Command {
	return &cobra.Command{
		Use:   "graph WORKFLOW",
		Short: "Draw a workflow as a Mermaid flowchart",
		Long: `Print a workflow's triggers and steps as a Mermaid flowchart, which GitHub and GitLab
draw in a mermaid code block. A WORKFLOW is a file, a folder, or builtin:NAME.`,
		Example: "  flowd graph demo > demo.mmd",
		Args:    cobra.MatchAll(needWorkflow, cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, err := source.Open(args[0], options.Workflows)
			if err != nil {
				return err
			}
			found, err := compile.Check(from, compile.Options{Steps: options.Steps}, nil)
			if err != nil {
				return err
			}
			for _, problem := range found.Problems {
				fmt.Fprintln(cmd.ErrOrStderr(), strings.TrimRight(problem.Snippet(), "\n"))
			}
			if len(found.Problems) > 0 {
				return fmt.Errorf("%s is not valid", args[0])
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), graph.Mermaid(found.Programs))
			return err
		},
	}
}
