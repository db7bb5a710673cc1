package script

import (
	"errors"
	"log/slog"

	"github.com/spf13/pflag"

	"flowd.dev/flowd/engine/internal/compile"
	"flowd.dev/flowd/engine/internal/controller"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/loader"
)

// stateNamespace is the sandbox's default, as it would be for flowd run.
const stateNamespace = "default"

// A launch is the arguments of start.
type launch struct {
	workflows []string
	options   compile.Options
	user      string
}

type engine struct {
	files      *loader.Loader
	controller *controller.Controller
}

func (c call) parseLaunch() (*launch, error) {
	l := &launch{options: compile.Options{Steps: c.options.Steps, Namespace: stateNamespace}}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&l.user, "as", "", "")
	flags.Func("param", "", func(text string) error {
		param, err := compile.ParseParam(text)
		l.options.Params = append(l.options.Params, param)
		return err
	})
	if err := flags.Parse(c.args); err != nil {
		return nil, err
	}
	if flags.NArg() == 0 {
		return nil, errUsage
	}
	for _, arg := range flags.Args() {
		if c.isFile(arg) {
			arg = c.ts.MkAbs(arg)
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
	return c.startEngine(l)
}

func (c call) startEngine(l *launch) error {
	files, err := loader.New(l.workflows, c.options.Workflows, l.options)
	if err != nil {
		return err
	}
	programs, err := files.First()
	if err != nil {
		return err
	}
	config := c.sandbox.Config()
	config.Impersonate.UserName = l.user
	config.Wrap(c.requests.wrap)
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(&c.log, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	running := controller.New(controller.Options{Client: client, StateNamespace: stateNamespace, Clock: c.clock, Log: log})
	c.engine, c.launch = &engine{files, running}, l
	running.Set(programs)
	return c.settle()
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
		w.engine.controller.Stop()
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
	programs, err := c.engine.files.Load()
	c.engine.controller.Set(programs)
	return errors.Join(err, c.settle())
}

func (c call) release() error {
	l, err := c.parseLaunch()
	if err != nil {
		return err
	}
	programs, err := loader.Retired(l.workflows, c.options.Workflows, l.options)
	for i := 0; i < len(programs) && err == nil; i++ {
		err = controller.Release(c.ctx, c.client, stateNamespace, programs[i], c.ts.Stdout(), c.ts.Stderr())
	}
	return err
}

// settle waits until flowd has seen all that has happened, and has nothing more to do about it.
func (c call) settle() error {
	if c.engine == nil {
		return nil
	}
	c.negated = false
	return c.eventually(func() error {
		if c.engine.controller.Settled(unrecorded(c.ctx)) {
			return nil
		}
		return errors.New("flowd does not come to rest; its last requests were:\n" + c.requests.last())
	})
}
