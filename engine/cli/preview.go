package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/runtime/webhook"
	"flowd.dev/flowd/engine/internal/tools/preview"
)

// previewFlags are those that render and diff share.
type previewFlags struct {
	params paramFlags
	// assumed are files by step id.
	assumed [][2]string
	// webhook is the file with a delivery's body.
	webhook string
	header  http.Header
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
	f.header = http.Header{}
	cmd.Flags().StringVar(&f.webhook, "webhook", "", "also give each webhook a delivery, with the body in this `FILE`")
	cmd.Flags().Func("webhook-header", "a header of that delivery, as `NAME=VALUE`; may be repeated", func(text string) error {
		return webhook.AddHeader(f.header, text)
	})
}

// delivery is nil without --webhook.
func (f *previewFlags) delivery(programs []*program.Program, warnings io.Writer) (*preview.Webhook, error) {
	switch {
	case f.webhook == "" && len(f.header) > 0:
		return nil, misuse{errors.New("--webhook-header needs --webhook")}
	case f.webhook == "":
		return nil, nil
	case !slices.ContainsFunc(programs, func(p *program.Program) bool { return len(p.Webhooks) > 0 }):
		return nil, misuse{errors.New("--webhook needs a workflow that has a webhook trigger")}
	}
	body, err := os.ReadFile(f.webhook)
	if err != nil {
		return nil, fmt.Errorf("--webhook: %w", err)
	}
	if len(body) > webhook.MostBodyBytes {
		return nil, fmt.Errorf("--webhook: %s is over %d KiB, so flowd would refuse it", f.webhook, webhook.MostBodyBytes>>10)
	}
	if assumed := webhook.Assume(f.header, body, time.Time{}); assumed.Variable()["json"] == nil {
		fmt.Fprintf(warnings, "%s holds no JSON, so request.json is nil\n", f.webhook)
	}
	return &preview.Webhook{Header: f.header, Body: body}, nil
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
		if p.Assumed[id], err = objectfile.ReadValue(file); err != nil {
			return p, err
		}
	}
	if err := preview.CheckAssumed(p.Programs, p.Assumed); err != nil {
		return p, misuse{err}
	}
	p.Webhook, err = f.delivery(p.Programs, cmd.ErrOrStderr())
	return p, err
}

func printLines[T any](out io.Writer, lines []T) {
	for _, line := range lines {
		fmt.Fprintln(out, line)
	}
}

func newDiffCommand(options Options) *cobra.Command {
	var cluster clusterFlags
	var flags previewFlags
	cmd := &cobra.Command{
		Use:   "diff WORKFLOW...",
		Short: "Show what a workflow would change in the cluster",
		Long: `Show what flowd run would create, change and delete in the cluster, as a unified diff with Secrets masked.
It writes nothing: the API server gets only reads and dry runs, and outside services only reads.

It exits with 1 if anything would change, or if a run would fail in a new way.`,
		Example: `  flowd diff team-quota.yaml --param pods=100
  flowd diff builtin:NAME --state-namespace flowd`,
		Args: needWorkflow,
		RunE: func(cmd *cobra.Command, args []string) error {
			conn, connectErr := cluster.connect()
			previewed, err := flags.load(cmd, options, args, conn.stateNamespace)
			if err = cmp.Or(err, connectErr); err == nil {
				err = conn.client.Ping(cmd.Context())
			}
			if err == nil {
				err = fieldcheck.New(conn.client).Admit(cmd.Context(), previewed.Programs)
			}
			if err != nil {
				return err
			}
			previewed.Now = time.Now().UTC()
			result, err := preview.Live(cmd.Context(), previewed, conn.client)
			if err != nil {
				return err
			}
			err = result.WriteDiff(cmd.OutOrStdout(), isTerminal(cmd.OutOrStdout()) && os.Getenv("NO_COLOR") == "")
			printLines(cmd.ErrOrStderr(), result.Notes())
			summary := result.Summary()
			switch err = cmp.Or(err, result.Err()); {
			case err != nil && summary != "":
				return fmt.Errorf("%s; %w", summary, err)
			case summary != "":
				return errors.New(summary)
			case err == nil:
				fmt.Fprintln(cmd.ErrOrStderr(), "nothing would change")
			}
			return err
		},
	}
	cluster.addTo(cmd)
	flags.addTo(cmd)
	return cmd
}
