package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/tools/inspect"
)

type statusCommand struct {
	target
	everywhere bool
	output     string
}

func newStatusCommand(options Options) *cobra.Command {
	s := &statusCommand{target: target{options: options}}
	cmd := &cobra.Command{
		Use:   "status [WORKFLOW [SUBJECT]]",
		Short: "Show where each run stands, and why",
		Long: `Show for each workflow and subject the step that it is at, what it waits for or why it failed,
since when, the next try, and what it owns. It reads what flowd last reported to the API server.

A WORKFLOW is a NAME or NAMESPACE/NAME, a file, a folder or builtin:NAME. A SUBJECT is NAME or
NAMESPACE/NAME. With neither, it shows the namespace's workflows.`,
		Example: `  flowd status -A
  flowd status team-quota shop -o json`,
		Args: cobra.MaximumNArgs(2),
		RunE: s.run,
	}
	cmd.Flags().BoolVarP(&s.everywhere, "all-namespaces", "A", false, "show the Workflow resources of all namespaces")
	cmd.Flags().StringVarP(&s.output, "output", "o", "text", "`FORMAT`: text, json or yaml")
	return s.addTo(cmd)
}

func (s *statusCommand) run(cmd *cobra.Command, args []string) error {
	if s.output != "text" && s.output != "json" && s.output != "yaml" {
		return misuse{fmt.Errorf("--output must be text, json or yaml, not %q", s.output)}
	}
	conn, err := s.cluster.connect()
	if err == nil {
		err = conn.client.Ping(cmd.Context())
	}
	if err != nil {
		return err
	}
	inspector := &inspect.Inspector{
		Client: conn.client, StateNamespace: conn.stateNamespace, Now: time.Now(),
		Warn: func(err error) { fmt.Fprintln(cmd.ErrOrStderr(), "warning:", err) },
	}
	workflows, err := s.inspect(cmd.Context(), inspector, conn, args)
	if err != nil {
		return err
	}
	if len(workflows) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No workflows found; see -n, -A and --state-namespace.")
	}
	if s.output == "text" {
		inspect.Print(cmd.OutOrStdout(), workflows, inspector.Now)
		return nil
	}
	data, err := json.MarshalIndent(map[string]any{"workflows": workflows}, "", "  ")
	text := string(data)
	if s.output == "yaml" && err == nil {
		plain, _ := value.FromJSON(text) // It was just made.
		text, err = value.ToYAML(plain)
	}
	fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSuffix(text, "\n"))
	return err
}

func (s *statusCommand) inspect(ctx context.Context, inspector *inspect.Inspector, conn connection, args []string) ([]inspect.Workflow, error) {
	namespace := cmp.Or(s.cluster.namespace, conn.stateNamespace)
	if len(args) == 0 {
		if s.everywhere {
			namespace = ""
		}
		return inspector.All(ctx, namespace)
	}
	programs, err := loader.ByFileOrName(args[:1], s.options.Workflows, s.compiling(namespace))
	workflows := make([]inspect.Workflow, len(programs))
	for i := 0; i < len(programs) && err == nil; i++ {
		workflows[i], err = inspector.One(ctx, mark.WorkflowOf(programs[i]), strings.Join(args[1:], ""))
	}
	return workflows, err
}
