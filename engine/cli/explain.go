package cli

import "github.com/spf13/cobra"

func newExplainCommand(Options) *cobra.Command { return &cobra.Command{Use: "explain", Hidden: true} }
