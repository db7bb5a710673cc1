package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/tools/eval"
)

type evalCommand struct {
	target
	objects               []string
	workflow, now, output string
}

func newEvalCommand(options Options) *cobra.Command {
	e := &evalCommand{target: target{options: options}}
	cmd := &cobra.Command{
		Use:   "eval EXPRESSION [KIND/NAME]",
		Short: "Try an expression",
		Long: `Print what an expression gives, with Secrets masked. The ${{ }} around it may be left out.
KIND/NAME is the subject, self. It is read from the cluster or, with --objects, from files, which
need no KIND/NAME if they hold one object. A PATH is a file, a folder, or - for stdin.

It exits with 1 if the expression has a mistake, or fails.`,
		Example: `  flowd eval 'dnsName("Shop", 1)'
  flowd eval 'map(self.spec.ports, .port)' service/web -n shop
  flowd eval 'params.pods * 2' --objects shop.yaml --workflow team-quota.yaml --param pods=20`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              e.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&e.objects, "objects", nil, "`PATH` that holds the subject, in place of the cluster; may be repeated")
	flags.StringVar(&e.workflow, "workflow", "", "file, folder or builtin:NAME of the `WORKFLOW` whose params and functions it sees")
	flags.StringVar(&e.now, "now", "", "`TIME` at which the clock stands (default: the present)")
	flags.StringVarP(&e.output, "output", "o", "yaml", "`FORMAT`: yaml or json")
	return e.addTo(cmd)
}

func (e *evalCommand) run(cmd *cobra.Command, args []string) error {
	subject, now, err := e.check(args)
	if err != nil {
		return misuse{err}
	}
	setting := eval.Setting{Now: now.UTC()}
	if setting.Workflow, err = e.loadWorkflow(); err != nil {
		return err
	}
	if setting.Self, err = e.read(cmd, subject); err != nil {
		return err
	}
	result, err := eval.Evaluate(args[0], setting)
	if err != nil {
		return err
	}
	if result == value.Omit {
		fmt.Fprintln(cmd.ErrOrStderr(), "omit: its key or item would be left out")
		return nil
	}
	encode := value.ToYAML
	if e.output == "json" {
		encode = value.ToJSON
	}
	text, err := encode(result)
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSuffix(text, "\n"))
	}
	return err
}

func (e *evalCommand) check(args []string) (subject eval.Subject, now time.Time, err error) {
	subject.Namespace, now = e.cluster.namespace, time.Now()
	if len(args) > 1 {
		subject.Kind, subject.Name, _ = strings.Cut(args[1], "/")
		if subject.Kind == "" || subject.Name == "" || strings.Contains(subject.Name, "/") {
			return subject, now, fmt.Errorf("%q is not KIND/NAME; give a namespace with -n, and a file with --objects", args[1])
		}
	}
	if e.now != "" {
		now, err = parseNow(e.now)
	}
	switch {
	case e.output != "yaml" && e.output != "json":
		err = fmt.Errorf("-o: %q is neither yaml nor json", e.output)
	case len(e.params) > 0 && e.workflow == "":
		err = errors.New("--param needs --workflow")
	}
	return subject, now, err
}

func (e *evalCommand) loadWorkflow() (*program.Program, error) {
	if e.workflow == "" {
		return nil, nil
	}
	// The kubeconfig gives only the namespace here, so there need be none.
	conn, err := e.cluster.connect()
	if errors.As(err, new(misuse)) {
		return nil, err
	}
	files, err := loader.New([]string{e.workflow}, e.options.Workflows, e.compiling(cmp.Or(conn.stateNamespace, "default")))
	if err != nil {
		return nil, err
	}
	programs, err := files.First()
	switch {
	case err != nil:
		return nil, err
	case len(programs) != 1:
		return nil, misuse{fmt.Errorf("%s holds %d workflows, and --workflow takes one", e.workflow, len(programs))}
	}
	return programs[0], nil
}

// read returns nil if no subject is asked for.
func (e *evalCommand) read(cmd *cobra.Command, subject eval.Subject) (map[string]any, error) {
	if len(e.objects) > 0 {
		documents, err := objectfile.Read(e.objects, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		return subject.Among(documents)
	}
	if subject.Name == "" {
		return nil, nil
	}
	// Without --state-namespace, a connection's namespace is that of -n or the context.
	cluster := e.cluster
	cluster.stateNamespace = ""
	conn, err := cluster.connect()
	if err == nil {
		err = conn.client.Ping(cmd.Context())
	}
	if err != nil {
		return nil, err
	}
	subject.Namespace = conn.stateNamespace
	return subject.InCluster(cmd.Context(), conn.client)
}
