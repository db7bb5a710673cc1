package script

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/tools/inspect"
	"flowd.dev/flowd/engine/internal/tools/operate"
)

// operator has the commands that do what a person would with the flowd command line.
type operator struct {
	call
	flowd  *runner
	client *kube.Client
}

// load parses a line that must have from one to most arguments besides its flags.
// It compiles the leading arguments, as many as workflows says.
func (c operator) load(most, workflows int) (*launch, []*program.Program, error) {
	l, err := parseLaunch(c.call, c.flowd.options)
	if err != nil || len(l.workflows) == 0 || len(l.workflows) > most {
		return nil, nil, cmp.Or(err, errUsage)
	}
	names := l.workflows[:min(workflows, len(l.workflows))]
	programs, err := loader.ByFileOrName(names, c.flowd.options.Workflows, l.options)
	return l, programs, err
}

func (c operator) release() error {
	_, programs, err := c.load(many, many)
	for i := 0; i < len(programs) && err == nil; i++ {
		err = operate.Release(c.ctx, c.client, stateNamespace, programs[i], c.ts.Stdout(), c.ts.Stderr())
	}
	return err
}

func (c operator) trigger() error {
	l, programs, err := c.load(2, 1)
	if err != nil {
		return err
	}
	if l.choice.Again && l.choice.ID == "" {
		return operate.ErrAgainNeedsID
	}
	if c.flowd.running == nil {
		return errNotRunning
	}
	request := statesecret.Request{Choice: l.choice, Subject: strings.Join(l.workflows[1:], "")}
	answered := make(chan error, 1)
	var fired int
	go func() {
		var err error
		fired, err = operate.Trigger(c.ctx, c.client, stateNamespace, programs[0], request)
		answered <- err
	}()
	// A flowd that is crashing has to be brought back meanwhile.
	c.ts.Check(c.flowd.poll(c.ctx, func() error {
		if err := c.flowd.settle(c.ctx); err != nil || len(answered) > 0 {
			return err
		}
		return errors.New("flowd has not answered")
	}))
	if err := <-answered; err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.ts.Stdout(), "triggered %d\n", fired)
	return err
}

func (c operator) approve() error {
	_, programs, err := c.load(1, 1)
	if err != nil {
		return err
	}
	if len(programs) > 1 {
		return fmt.Errorf("%s holds %d workflows; give the name of one, such as %s", c.args[0], len(programs), programs[0].Name)
	}
	workflow := mark.WorkflowOf(programs[0])
	var statusObject *kube.Object
	// flowd may have to retry something before its status shows the hold.
	err = c.eventually(func() (err error) {
		statusObject, err = statesecret.FindStatusObject(c.ctx, c.client, stateNamespace, workflow)
		if err == nil && len(workflowstatus.On(statusObject).Held) == 0 {
			err = cmp.Or(c.flowd.settle(c.ctx), fmt.Errorf("workflow %s holds nothing", workflow))
		}
		return err
	})
	if err != nil {
		return err
	}
	holds := workflowstatus.On(statusObject).Held
	inspect.PrintHeld(c.ts.Stdout(), holds, c.flowd.clock.Now())
	if err := operate.Approve(c.ctx, c.client, statusObject.Key, holds); err != nil {
		return err
	}
	fmt.Fprintf(c.ts.Stdout(), "approved %d\n", workflowstatus.Total(holds))
	return c.flowd.settle(c.ctx)
}
