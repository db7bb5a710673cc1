package script

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
)

// ampleMemory, in MiB, lets a run reach its own limit, so that a script needs to think of memory only if it wants to.
const ampleMemory = 4096

// A launch is the arguments of start, or of another command that names workflows.
type launch struct {
	workflows []string
	options   compile.Options
	// choice holds the flags of trigger.
	choice progress.Choice
	user   string
	hosts  dialer.Allowlist
	// memory is in MiB.
	memory int64
	// crashedAfter is nil without --crashing. With it, it holds the writes that flowd has been killed after.
	crashedAfter *sync.Map
}

func parseLaunch(c call, options Options) (*launch, error) {
	l := &launch{options: compile.Options{Steps: options.Steps, Namespace: stateNamespace}}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&l.user, "as", "", "")
	crashing := flags.Bool("crashing", false, "")
	flags.Func("allow-host", "", l.hosts.Add)
	flags.Func("allow-hosts-file", "", func(name string) error {
		l.hosts.File = c.path(name)
		return nil
	})
	flags.Int64Var(&l.memory, "memory", ampleMemory, "")
	flags.StringVar(&l.choice.ID, "id", "", "")
	flags.StringArrayVar(&l.choice.Items, "item", nil, "")
	flags.BoolVar(&l.choice.Again, "again", false, "")
	flags.Func("param", "", func(text string) error {
		param, err := compile.ParseParam(text)
		l.options.Params = append(l.options.Params, param)
		return err
	})
	if err := flags.Parse(c.args); err != nil {
		return nil, err
	}
	if *crashing {
		l.crashedAfter = &sync.Map{}
	}
	for _, arg := range flags.Args() {
		if c.isFile(arg) {
			arg = c.workflowPath(arg)
		}
		l.workflows = append(l.workflows, arg)
	}
	return l, nil
}

// lifecycle has the commands that start and stop flowd, and move its clock.
type lifecycle struct {
	call
	flowd *runner
	// install applies objects to the cluster that flowd runs against.
	install func([]map[string]any) error
}

func (c lifecycle) start() error {
	if c.flowd.running != nil {
		return errors.New("flowd is already running; one start takes several workflows")
	}
	l, err := parseLaunch(c.call, c.flowd.options)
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
	return c.flowd.start(c.ctx, l)
}

// installWorkflowKind does what the chart would.
func (c lifecycle) installWorkflowKind() error {
	objects, err := parseObjects("the Workflow CRD", workflowcrd.Manifests())
	if err != nil {
		return err
	}
	return c.install(objects)
}

func (c lifecycle) shutdown() error {
	if c.flowd.running == nil {
		return errNotRunning
	}
	c.flowd.stop()
	return nil
}

func (c lifecycle) restart() error {
	if c.flowd.launch == nil {
		return errors.New("flowd has not been started yet")
	}
	c.flowd.stop()
	return c.flowd.start(c.ctx, c.flowd.launch)
}

func (c lifecycle) reload() error {
	running := c.flowd.running
	if running == nil {
		return errNotRunning
	}
	if len(c.flowd.launch.workflows) == 0 {
		return errors.New("flowd is running Workflow resources, not files")
	}
	programs, err := running.files.Load()
	running.programs = programs
	running.replica.SetFiles(programs)
	err = errors.Join(err, c.flowd.settle(c.ctx))
	// If flowd was killed meanwhile, this is another instance.
	_, refusals := c.flowd.running.replica.Accepted(programs)
	return errors.Join(err, refusals)
}

func (c lifecycle) advance() error {
	clock := c.flowd.clock
	now := clock.Now()
	target, err := time.Parse(time.RFC3339, c.args[0])
	if err != nil {
		by, err := value.ParseDuration(c.args[0])
		if err != nil {
			return fmt.Errorf("%q is neither a duration, such as 90m, nor a time, such as 2030-01-02T15:04:05Z", c.args[0])
		}
		target = now.Add(by)
	}
	if target.Before(now) && c.flowd.launch != nil {
		return fmt.Errorf("the clock is at %s and cannot go back", now.Format(time.RFC3339))
	}
	for arrived := false; !arrived; {
		arrived = clock.stepTowards(target.UTC())
		if err := c.flowd.settle(c.ctx); err != nil {
			return err
		}
	}
	return nil
}
