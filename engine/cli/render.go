package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/tools/bundle"
	"flowd.dev/flowd/engine/internal/tools/overlay"
	"flowd.dev/flowd/engine/internal/tools/preview"
)

type renderCommand struct {
	options                                Options
	preview                                previewFlags
	objects, crds                          []string
	namespace, stateNamespace, now, output string
	tick, crd                              bool
}

func newRenderCommand(options Options) *cobra.Command {
	r := &renderCommand{options: options}
	cmd := &cobra.Command{
		Use:   "render WORKFLOW --objects PATH...",
		Short: "Print what a workflow would apply, with no cluster",
		Long: `Print the objects that a workflow would apply in a cluster that holds the given objects.
It sends no request. A PATH is a file, a folder, or - for stdin.

Where a run would wait or fail, and all else that it would do, goes to stderr.
It exits with 1 if a run would fail, or needs the output of a step that calls outside.`,
		Example: `  flowd render team-quota.yaml --objects namespaces.yaml
  kubectl get widgets -A -o yaml | flowd render widgets.yaml --objects - --crds crds/
  flowd render dns.yaml --objects zone.yaml --assume lookup=reply.yaml -o json
  flowd render --crd webapp.yaml`,
		Args: needWorkflow,
		RunE: r.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&r.objects, "objects", nil, "`PATH` of the subjects, and of what the workflow reads; may be repeated")
	flags.StringArrayVar(&r.crds, "crds", nil, "`PATH` of CustomResourceDefinitions, for their defaults and scope; may be repeated")
	flags.StringVarP(&r.namespace, "namespace", "n", "default", "`NAME` of the namespace for objects that have none")
	flags.StringVar(&r.stateNamespace, "state-namespace", "", "`NAME` of the namespace that flowd would keep its state in (default: --namespace)")
	flags.StringVar(&r.now, "now", "2000-01-01T00:00:00Z", "`TIME` at which the clock stands")
	flags.BoolVar(&r.crd, "crd", false, "print the CustomResourceDefinitions of the workflow and of its api, and run nothing")
	flags.BoolVar(&r.tick, "tick", false, "also run one tick of each timer")
	flags.StringVarP(&r.output, "output", "o", "yaml", "`FORMAT`: yaml, or json for one List")
	r.preview.addTo(cmd)
	return cmd
}

func (r *renderCommand) run(cmd *cobra.Command, args []string) error {
	now, err := r.check(args)
	if err != nil {
		return misuse{err}
	}
	options, err := r.preview.load(cmd, r.options, args[:1], cmp.Or(r.stateNamespace, r.namespace))
	if err != nil {
		return err
	}
	if r.crd {
		return r.printCRDs(cmd.OutOrStdout(), options.Programs)
	}
	if len(r.objects) == 0 && slices.ContainsFunc(options.Programs, (*program.Program).HasSubjects) {
		return misuse{errors.New("give the workflow's subjects with --objects")}
	}
	options.Now, options.Ticks = now, r.tick
	files := overlay.Files{Namespace: r.namespace}
	if files.Objects, err = objectfile.Read(append(r.objects, args[1:]...), cmd.InOrStdin()); err != nil {
		return err
	}
	crds, err := objectfile.ReadCRDs(r.crds)
	if err != nil {
		return err
	}
	for _, crd := range crds {
		files.CRDs = append(files.CRDs, objectfile.Of(crd, "--crds"))
	}
	result, err := preview.Offline(cmd.Context(), options, files)
	if err != nil {
		return err
	}
	write := result.WriteYAML
	if r.output == "json" {
		write = result.WriteJSON
	}
	err = write(cmd.OutOrStdout())
	printLines(cmd.ErrOrStderr(), append(result.Effects(), result.Notes()...))
	return cmp.Or(err, result.Err())
}

func (r *renderCommand) printCRDs(out io.Writer, programs []*program.Program) error {
	crds, err := bundle.CRDs(programs)
	switch {
	case err != nil:
		return err
	case r.output == "json":
		return crds.WriteJSON(out)
	}
	return crds.WriteYAML(out)
}

func (r *renderCommand) check(args []string) (now time.Time, err error) {
	for _, namespace := range []string{r.namespace, cmp.Or(r.stateNamespace, r.namespace)} {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return now, fmt.Errorf("%q is not a valid namespace", namespace)
		}
	}
	switch now, err = parseNow(r.now); {
	case err != nil:
		return now, err
	case r.output != "yaml" && r.output != "json":
		return now, fmt.Errorf("-o: %q is neither yaml nor json", r.output)
	case r.crd && (len(args) > 1 || len(r.objects) > 0 || r.tick):
		return now, errors.New("--crd takes one workflow, and neither --objects nor --tick")
	case len(args) > 1 && len(r.objects) == 0:
		return now, errors.New("name one workflow, and the objects after --objects")
	}
	return now.UTC(), nil
}

func parseNow(text string) (time.Time, error) {
	now, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return now, fmt.Errorf("--now: %q is not a time such as 2030-01-31T12:00:00Z", text)
	}
	return now, nil
}
