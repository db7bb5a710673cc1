package cli

import "github.com/spf13/cobra"

func newRBACCommand(Options) *cobra.Command { return &cobra.Command{Use: "rbac", Hidden: true} }
