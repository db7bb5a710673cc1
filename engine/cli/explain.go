package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
	"flowd.dev/flowd/engine/internal/testkit/script"
	"flowd.dev/flowd/engine/internal/tools/graph"
	"flowd.dev/flowd/engine/internal/tools/reference"
	"flowd.dev/flowd/engine/internal/tools/scaffold"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/spelling"
)

// scriptsTopic is what explain takes for the commands of flowd test.
const scriptsTopic = "scripts"

func newExplainCommand(options Options) *cobra.Command {
	return &cobra.Command{
		Use:   "explain [STEP]",
		Short: "Describe a step's inputs and output, or list the steps",
		Long: `Describe a step's inputs and output. With no STEP, list the steps that this flowd has.
With "spec", "step" or "file", list the fields of a workflow, of any step, or of a file of steps or functions.
With the name of a field or a directive, describe it.
With "` + scriptsTopic + `", list the commands of a golden test.`,
		Example: `  flowd explain
  flowd explain STEP
  flowd explain ` + scriptsTopic,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
			for _, definition := range options.Steps {
				if len(args) == 0 && strings.HasPrefix(definition.Name, typed) {
					names = append(names, cobra.CompletionWithDesc(definition.Name, definition.Doc))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := explain(options.Steps, strings.Join(args, ""))
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
}

func explain(steps []step.Definition, topic string) (text string, err error) {
	names := []string{scriptsTopic}
	for _, definition := range steps {
		if definition.Name == topic {
			return reference.Explain(definition), nil
		}
		names = append(names, definition.Name)
	}
	switch topic {
	case "":
		return reference.Index(steps), nil
	case scriptsTopic:
		for synopsis, doc := range script.Commands() {
			text += reference.Entry(synopsis, doc)
		}
		return text, nil
	}
	if text, isField := reference.Topics(steps)[topic]; isField {
		return text, nil
	}
	meant := spelling.Nearest(topic, names)
	if at := slices.IndexFunc(names, func(name string) bool { return slices.Contains(strings.Split(name, "-"), topic) }); at >= 0 {
		meant = names[at]
	}
	if meant != "" {
		return "", fmt.Errorf("unknown step %q; did you mean %q?", topic, meant)
	}
	return "", fmt.Errorf("unknown step %q; flowd explain lists them", topic)
}

func newSchemaCommand(options Options) *cobra.Command {
	var crd bool
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of workflow files, for editors",
		Long: `Print a JSON Schema of workflows and their files, with the inputs of each step that this
flowd has. An editor that uses yaml-language-server finds it by a comment at the top of a file:

  # yaml-language-server: $schema=` + scaffold.SchemaFile,
		Example: "  flowd schema > " + scaffold.SchemaFile + "\n  flowd schema --crd | kubectl apply --server-side -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if crd {
				_, err := fmt.Fprint(cmd.OutOrStdout(), workflowcrd.Manifests())
				return err
			}
			text, err := reference.JSONSchema(options.Steps)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&crd, "crd", false, "print the CustomResourceDefinition of the Workflow resource instead, and its admission policy")
	return cmd
}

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
