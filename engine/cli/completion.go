package cli

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/internal/lazyregexp"
)

// addCompletion completes what all commands share: a WORKFLOW argument and the formats of -o.
// It also gives an example to the commands that cobra supplies.
func addCompletion(root *cobra.Command, options Options) {
	root.Example = "  flowd init demo\n  flowd test demo\n  flowd run demo"
	for _, cmd := range root.Commands() {
		_, arguments, _ := strings.Cut(cmd.Use, " ")
		switch {
		case cmd.ValidArgsFunction != nil || cmd.ValidArgs != nil:
		case strings.Contains(arguments, "WORKFLOW"):
			cmd.ValidArgsFunction = completeWorkflow(options.Workflows, strings.Contains(arguments, "WORKFLOW..."))
		case arguments == "":
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		if _, has := cmd.GetFlagCompletionFunc("output"); !has && cmd.Flag("output") != nil {
			formats := slices.Compact(slices.Sorted(slices.Values(formatName.FindAllString(cmd.Flag("output").Usage, -1))))
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
		}
	}
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for path, example := range map[string]string{
		"help":                  "flowd help test",
		"completion":            "source <(flowd completion bash)",
		"completion bash":       "source <(flowd completion bash)",
		"completion zsh":        "source <(flowd completion zsh)",
		"completion fish":       "flowd completion fish | source",
		"completion powershell": "flowd completion powershell | Out-String | Invoke-Expression",
	} {
		cmd, _, err := root.Find(strings.Fields(path))
		cobra.CheckErr(err)
		cmd.Example = "  " + example
	}
}

// formatName finds the formats in the help of -o.
var formatName = lazyregexp.New(`\b(json|yaml|text|table|wide)\b`)

// completeWorkflow offers the built-in workflows where one of them fits what is typed, and else leaves it to the shell's files.
func completeWorkflow(builtin fs.FS, several bool) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 && !several {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// Any completion hides the files, so a folder such as build/ must not lose to builtin: too soon.
		if strings.HasPrefix(typed, "built") {
			for _, name := range source.Builtins(builtin) {
				if strings.HasPrefix(name, typed) {
					names = append(names, name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveDefault
	}
}
