package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/runtime/replica"
)

// mostShards leaves each shard room for its part of the status.
const mostShards = 32

type runCommand struct {
	target
	logFormat string
	verbose   bool
	hosts     dialer.Allowlist
	listen    string
	webhooks  string
	metrics   metricsAccess
	elect     bool
	shards    int
}

func newRunCommand(options Options) *cobra.Command {
	r := &runCommand{target: target{options: options}}
	cmd := &cobra.Command{
		Use:   "run [WORKFLOW...]",
		Short: "Run workflows against a cluster",
		Long: `Run workflows against a cluster until stopped. A WORKFLOW is a file, a folder, or builtin:NAME.
With none, run the cluster's Workflow resources, each as its own ServiceAccount.

Edits take effect at once. After a bad edit the last good version goes on.
Stopping deletes nothing and releases nothing; to retire a file's workflow, see flowd release.`,
		Example: `  flowd run team-quota.yaml --param pods=100
  flowd run builtin:NAME --kubeconfig ./kubeconfig
  flowd run --listen :8080 --shards 3 --allow-host hooks.example.com`,
		RunE: r.run,
	}
	flags := r.addTo(cmd).Flags()
	flags.StringVar(&r.logFormat, "log-format", "text", "`FORMAT` of the log: text or json")
	flags.BoolVarP(&r.verbose, "verbose", "v", false, "also log status writes, and runs that change nothing")
	flags.Func("allow-host", "a `HOST` that Workflow resources may reach: NAME, *.DOMAIN, an address or a range, with :PORT if you like; may be repeated", r.hosts.Add)
	flags.StringVar(&r.hosts.File, "allow-hosts-file", "", "`FILE` with such a host on each line; an edit takes effect at once")
	flags.StringVar(&r.listen, "listen", "", "`ADDRESS`, such as :8080, to serve /healthz, /readyz and /metrics on")
	flags.StringVar(&r.webhooks, "webhook-listen", "", "`ADDRESS`, such as :8081, to take webhooks on, at /hooks/NAMESPACE/NAME")
	flags.StringVar(&r.metrics.tokenFile, "metrics-token-file", "", "`FILE` with the bearer token for which /metrics names each workflow; others get totals")
	flags.BoolVar(&r.elect, "leader-elect", true, "work only while holding a Lease, so that several replicas can run")
	flags.IntVar(&r.shards, "shards", 1, "divide the subjects into `N` parts, which the replicas share")
	return cmd
}

func needWorkflow(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name a workflow: a file, a folder, or builtin:NAME")
	}
	return nil
}

func (r *runCommand) checkFlags(hasFiles bool) error {
	switch {
	case r.shards < 1 || r.shards > mostShards:
		return misuse{fmt.Errorf("--shards must be from 1 to %d", mostShards)}
	case r.shards > 1 && !r.elect:
		return misuse{errors.New("--shards needs --leader-elect, as replicas share the shards through Leases")}
	case !r.hosts.Empty() && hasFiles:
		return misuse{dialer.ErrOnlyResources}
	case len(r.params) > 0 && !hasFiles:
		return misuse{errors.New("--param needs a workflow's file; a Workflow resource takes the defaults of its params")}
	case r.metrics.tokenFile != "" && r.listen == "":
		return misuse{errors.New("--metrics-token-file needs --listen")}
	case r.logFormat != "text" && r.logFormat != "json":
		return misuse{fmt.Errorf("--log-format must be text or json, not %q", r.logFormat)}
	}
	return r.hosts.Check()
}

func (r *runCommand) run(cmd *cobra.Command, args []string) error {
	if err := r.checkFlags(len(args) > 0); err != nil {
		return err
	}
	ctx, refuse := context.WithCancelCause(cmd.Context())
	defer refuse(nil)
	conn, connectErr := r.cluster.connect()
	files, err := loader.New(args, r.options.Workflows, r.compiling(conn.stateNamespace))
	var programs []*program.Program
	if err == nil {
		programs, err = files.First()
	}
	// A mistake in a workflow comes first: it can be mended without a cluster.
	if err = cmp.Or(err, connectErr); err != nil {
		return err
	}
	fmt.Fprint(cmd.ErrOrStderr(), loader.Warnings(programs))
	fields := fieldcheck.New(conn.client)
	if err = conn.client.Ping(ctx); err == nil {
		err = admit(ctx, conn, fields, programs, r.shards)
	}
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	var listener, hookListener net.Listener
	if r.listen != "" {
		if listener, err = net.Listen("tcp", r.listen); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		defer listener.Close()
	}
	if r.webhooks != "" {
		if hookListener, err = net.Listen("tcp", r.webhooks); err != nil {
			return fmt.Errorf("--webhook-listen: %w", err)
		}
		defer hookListener.Close()
	}

	log := r.logger(cmd.ErrOrStderr())
	log.Info("connected", "server", conn.client.Host(), "stateNamespace", conn.stateNamespace, "version", version())
	options := r.replicaOptions(conn, len(args) > 0)
	options.Log, options.Fields = log, fields
	options.MayBeginAfresh = (&stateSearch{conn: conn, first: programs, refuse: refuse}).mayBeginAfresh
	if options.Pool, err = newPool(); err != nil {
		return err
	}
	engine, stopWebhooks := replica.New(options), func() {}
	if r.metrics.hasTenants = len(args) == 0; len(args) > 0 {
		engine.SetFiles(programs)
		stopWebhooks = serveWebhooks(hookListener, engine, log)
		serveProbes(listener, engine, options.Metrics, r.metrics, log)
		err = files.Watch(ctx, log, engine.SetFiles)
	} else if err = engine.RunResources(ctx); err == nil || errors.Is(err, context.Canceled) {
		stopWebhooks = serveWebhooks(hookListener, engine, log)
		serveProbes(listener, engine, options.Metrics, r.metrics, log)
		<-ctx.Done()
		err = nil
	}
	if err == nil {
		log.Info("stopping")
	}
	stopWebhooks()
	engine.Stop()
	if log.Info("stopped"); cmd.Context().Err() == nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	return err
}

func (r *runCommand) replicaOptions(conn connection, hasFiles bool) replica.Options {
	options := replica.Options{Steps: r.options.Steps, Options: controller.Options{
		Client: conn.client, StateNamespace: conn.stateNamespace, Clock: controller.SystemClock{}, Dial: r.hosts.Dial,
		Deaf: r.webhooks == "",
	}}
	if hasFiles {
		// Files are as trusted as whoever runs flowd.
		options.Dial = dialer.Anywhere
	}
	if r.elect {
		options.Shards = r.shards
	}
	if r.listen != "" {
		options.Metrics = metrics.New()
	}
	return options
}

func (r *runCommand) logger(out io.Writer) *slog.Logger {
	level := slog.LevelInfo
	if r.verbose {
		level = slog.LevelDebug
	}
	if r.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level}))
	}
	options := &tint.Options{Level: level, TimeFormat: time.RFC3339, NoColor: true}
	if isTerminal(out) {
		options.TimeFormat, options.NoColor = time.TimeOnly, os.Getenv("NO_COLOR") != ""
	}
	return slog.New(tint.NewTextHandler(out, options))
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
