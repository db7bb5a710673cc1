package cli

import "github.com/spf13/cobra"

func newValidateCommand(Options) *cobra.Command { return &cobra.Command{Use: "validate", Hidden: true} }
