package script

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/controller"
	"flowd.dev/flowd/engine/internal/loader"
	"flowd.dev/flowd/engine/internal/state"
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
	request := state.Request{ID: l.id, Subject: strings.Join(l.workflows[1:], "")}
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
