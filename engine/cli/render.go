package cli

import "github.com/spf13/cobra"

func newRenderCommand(Options) *cobra.Command { return &cobra.Command{Use: "render", Hidden: true} }
