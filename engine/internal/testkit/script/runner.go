package script

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/spf13/pflag"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/runtime/replica"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
)

// stateNamespace is the sandbox's default, as it would be for flowd run.
const stateNamespace = "default"

// A launch is the arguments of start.
type launch struct {
	workflows []string
	options   compile.Options
	// id is that of trigger.
	id    string
	user  string
	hosts dialer.Allowlist
	// crashes is nil unless flowd is to be killed after each write.
	crashes *crashes
}

type engine struct {
	files    *loader.Loader
	programs []*program.Program
	replica  *replica.Replica
	life     *life
}

func (c call) parseLaunch() (*launch, error) {
	l := &launch{options: compile.Options{Steps: c.options.Steps, Namespace: stateNamespace}}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&l.user, "as", "", "")
	crashing := flags.Bool("crashing", false, "")
	flags.Func("allow-host", "", l.hosts.Add)
	flags.Func("allow-hosts-file", "", func(name string) error {
		l.hosts.File = c.path(name)
		return nil
	})
	flags.StringVar(&l.id, "id", "", "")
	flags.Func("param", "", func(text string) error {
		param, err := compile.ParseParam(text)
		l.options.Params = append(l.options.Params, param)
		return err
	})
	if err := flags.Parse(c.args); err != nil {
		return nil, err
	}
	if *crashing {
		l.crashes = &crashes{}
	}
	for _, arg := range flags.Args() {
		if c.isFile(arg) {
			arg = c.workflowPath(arg)
		}
		l.workflows = append(l.workflows, arg)
	}
	return l, nil
}

func (c call) start() error {
	if c.engine != nil {
		return errors.New("flowd is already running; one start takes several workflows")
	}
	l, err := c.parseLaunch()
	if err != nil {
		return err
	}
	if len(l.workflows) == 0 {
		if err = l.hosts.Check(); err == nil {
			err = c.installWorkflowKind()
		}
	} else if !l.hosts.Empty() {
		err = dialer.ErrOnlyResources
	}
	if err != nil {
		return err
	}
	return c.startEngine(l)
}

// installWorkflowKind does what the chart would.
func (c call) installWorkflowKind() error {
	objects, err := parseObjects("the Workflow CRD", workflowcrd.CRD+"---\n"+workflowcrd.Policy)
	if err != nil {
		return err
	}
	return c.applyAll(objects)
}

func (c call) startEngine(l *launch) error {
	if err := c.launchEngine(l); err != nil {
		return err
	}
	return c.settle()
}

func (c call) launchEngine(l *launch) error {
	files, err := loader.New(l.workflows, c.options.Workflows, l.options)
	if err != nil {
		return err
	}
	programs, err := files.First()
	if err != nil {
		return err
	}
	return c.runEngine(c.ctx, l, files, programs)
}

func (w *world) runEngine(ctx context.Context, l *launch, files *loader.Loader, programs []*program.Program) error {
	config := w.home.sandbox.Config()
	config.Impersonate.UserName = l.user
	config.Wrap(w.requests.wrap)
	config.Wrap(unrecordedSchemas)
	life := &life{crashes: l.crashes, log: &w.log}
	config.Wrap(w.trial.wrap(life))
	if l.crashes != nil {
		config.Wrap(life.wrap)
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	fields := fieldcheck.New(client)
	if err := fields.Admit(ctx, programs); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(life, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	options := controller.Options{Client: client, StateNamespace: stateNamespace, Clock: w.clock, Log: log, Dial: dialer.Anywhere}
	if len(programs) == 0 {
		options.Dial = l.hosts.Dial
	}
	w.trial.attend(life, &options)
	running := replica.New(replica.Options{Options: options, Steps: w.options.Steps, Fields: fields})
	w.engine, w.launch = &engine{files, programs, running, life}, l
	if len(programs) == 0 {
		return running.RunResources(unrecorded(ctx))
	}
	running.SetFiles(programs)
	return nil
}

// unrecordedSchemas hides the looks at schemas, which go on in real time while a kind has none.
func unrecordedSchemas(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(sent *http.Request) (*http.Response, error) {
		if strings.HasPrefix(sent.URL.Path, kube.SchemaPath) {
			sent = sent.WithContext(unrecorded(sent.Context()))
		}
		return next.RoundTrip(sent)
	})
}

func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

var errNotRunning = errors.New("flowd is not running")

func (c call) shutdown() error {
	if c.engine == nil {
		return errNotRunning
	}
	c.stopEngine()
	return nil
}

func (w *world) stopEngine() {
	if w.engine != nil {
		w.engine.replica.Stop()
		w.engine = nil
	}
}

func (c call) restart() error {
	if c.launch == nil {
		return errors.New("flowd has not been started yet")
	}
	c.stopEngine()
	return c.startEngine(c.launch)
}

func (c call) reload() error {
	if c.engine == nil {
		return errNotRunning
	}
	if len(c.launch.workflows) == 0 {
		return errors.New("flowd is running Workflow resources, not files")
	}
	programs, err := c.engine.files.Load()
	c.engine.programs = programs
	c.engine.replica.SetFiles(programs)
	err = errors.Join(err, c.settle())
	_, refusals := c.engine.replica.Accepted(programs)
	return errors.Join(err, refusals)
}

// settle waits until flowd has seen all that has happened, and has nothing more to do about it.
func (c call) settle() error {
	if c.engine == nil {
		return nil
	}
	c.negated = false
	return c.eventually(func() error {
		if c.engine.replica.Settled(unrecorded(c.ctx)) && !c.engine.life.over() {
			return nil
		}
		return errors.New("flowd does not come to rest; its last requests were:\n" + c.requests.last())
	})
}
