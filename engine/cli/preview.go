package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/tools/preview"
	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/internal/textfile"
)

// previewFlags are those that render and diff share.
type previewFlags struct {
	params paramFlags
	// assumed are files by step id.
	assumed [][2]string
}

func (f *previewFlags) addTo(cmd *cobra.Command) {
	f.params.addTo(cmd)
	cmd.Flags().Func("assume", "take a step's output from a YAML or JSON file, as `ID=FILE`; may be repeated", func(text string) error {
		id, file, _ := strings.Cut(text, "=")
		if id == "" || file == "" {
			return errors.New("write it as ID=FILE")
		}
		f.assumed = append(f.assumed, [2]string{id, file})
		return nil
	})
}

func (f *previewFlags) load(cmd *cobra.Command, options Options, workflows []string, stateNamespace string) (preview.Options, error) {
	p := preview.Options{StateNamespace: stateNamespace, Assumed: map[string]any{}}
	files, err := loader.New(workflows, options.Workflows, compile.Options{Steps: options.Steps, Namespace: stateNamespace, Params: f.params})
	if err == nil {
		p.Programs, err = files.First()
	}
	if err != nil {
		return p, err
	}
	fmt.Fprint(cmd.ErrOrStderr(), loader.Warnings(p.Programs))
	for _, assumed := range f.assumed {
		id, file := assumed[0], assumed[1]
		if _, twice := p.Assumed[id]; twice {
			return p, misuse{fmt.Errorf("--assume names %q twice", id)}
		}
		data, err := bounded.ReadFile(file, bounded.TextBytes)
		if err != nil {
			return p, err
		}
		if p.Assumed[id], err = value.FromYAML(textfile.Decode(data)); err != nil {
			return p, fmt.Errorf("%s: %w", file, err)
		}
	}
	if err := preview.CheckAssumed(p.Programs, p.Assumed); err != nil {
		return p, misuse{err}
	}
	return p, nil
}

func printLines(out io.Writer, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(out, line)
	}
}
