package cli

import "github.com/spf13/cobra"

func newDiffCommand(Options) *cobra.Command { return &cobra.Command{Use: "diff", Hidden: true} }
