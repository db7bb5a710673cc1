package steps

import (
	"context"
	"errors"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/login"
	"flowd.dev/flowd/steps/internal/web"
)

// A restClient implements rest.Client.
type restClient struct{ client }

func (c restClient) Request(method, target string) web.Request { return c.request(method, target) }
func (c restClient) Now() time.Time                            { return c.outside.Cache.Now() }

// Send marks the error of a request that never had a connection, and so cannot have had an effect.
func (c restClient) Send(ctx context.Context, request web.Request) (web.Reply, error) {
	var connected atomic.Bool
	e, err := c.send(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// A login may have made a connection of its own before this one.
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), request)
	if step.Hide(ctx, e.credentials...); err != nil {
		// Only the text is kept, as a login's refusal must not pass for the API's refusal of the content.
		err = &step.Setback{Err: errors.New(err.Error()), NoEffect: !connected.Load() || errors.Is(err, login.ErrNotSent)}
	}
	return e.reply, err
}
