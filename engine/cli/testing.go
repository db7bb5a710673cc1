package cli

import "github.com/spf13/cobra"

func newTestCommand(Options) *cobra.Command { return &cobra.Command{Use: "test", Hidden: true} }
