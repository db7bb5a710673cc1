package cli

import (
	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/lang/compile"
)

// paramFlags is the repeated --param.
type paramFlags []compile.Param

func (p *paramFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Func("param", "set a param, as `NAME=VALUE` or WORKFLOW/NAME=VALUE; may be repeated", func(text string) error {
		param, err := compile.ParseParam(text)
		*p = append(*p, param)
		return err
	})
}
