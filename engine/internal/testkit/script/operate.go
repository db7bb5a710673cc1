package script

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/tools/inspect"
)

func (c call) release() error {
	l, err := c.parseLaunch()
	if err != nil || len(l.workflows) == 0 {
		return cmp.Or(err, errUsage)
	}
	programs, err := loader.ByFileOrName(l.workflows, c.options.Workflows, l.options)
	for i := 0; i < len(programs) && err == nil; i++ {
		err = controller.Release(c.ctx, c.client, stateNamespace, programs[i], c.ts.Stdout(), c.ts.Stderr())
	}
	return err
}

func (c call) trigger() error {
	l, err := c.parseLaunch()
	if err != nil || len(l.workflows) == 0 || len(l.workflows) > 2 {
		return cmp.Or(err, errUsage)
	}
	programs, err := loader.ByFileOrName(l.workflows[:1], c.options.Workflows, l.options)
	if err != nil {
		return err
	}
	if c.engine == nil {
		return errNotRunning
	}
	request := statesecret.Request{ID: l.id, Subject: strings.Join(l.workflows[1:], "")}
	answered := make(chan error, 1)
	var fired int
	go func() {
		var err error
		fired, err = controller.Trigger(c.ctx, c.client, stateNamespace, programs[0], request)
		answered <- err
	}()
	// A flowd that is crashing has to be brought back meanwhile.
	c.negated = false
	c.ts.Check(c.eventually(func() error {
		if err := c.settle(); err != nil || len(answered) > 0 {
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

func (c call) approve() error {
	l, err := c.parseLaunch()
	if err != nil || len(l.workflows) != 1 {
		return cmp.Or(err, errUsage)
	}
	programs, err := loader.ByFileOrName(l.workflows, c.options.Workflows, l.options)
	if err != nil {
		return err
	}
	if len(programs) > 1 {
		return fmt.Errorf("%s holds %d workflows; give the name of one, such as %s", c.args[0], len(programs), programs[0].Name)
	}
	var statusObject *kube.Object
	// The count may be waiting out a back-off.
	err = c.eventually(func() (err error) {
		if statusObject, err = statesecret.FindStatusObject(c.ctx, c.client, stateNamespace, mark.WorkflowOf(programs[0])); err == nil && len(workflowstatus.On(statusObject).Held) == 0 {
			err = cmp.Or(c.settle(), fmt.Errorf("workflow %s holds nothing", mark.WorkflowOf(programs[0])))
		}
		return err
	})
	if err != nil {
		return err
	}
	holds := workflowstatus.On(statusObject).Held
	inspect.PrintHeld(c.ts.Stdout(), holds, c.clock.Now())
	if err := controller.Approve(c.ctx, c.client, statusObject.Key, holds); err != nil {
		return err
	}
	fmt.Fprintf(c.ts.Stdout(), "approved %d\n", workflowstatus.Total(holds))
	return c.settle()
}
