package script

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
)

// hungAfter is when a call counts as hanging if its server cannot say so, as a stand-in of a user's own cannot.
const hungAfter = 3 * time.Second

// outsideCalls links each connection that flowd opens to the call that opened it.
type outsideCalls struct {
	// standIns has the addresses of the servers that say when they hang.
	standIns sync.Map
	// contexts has the context of each call, by the address of flowd's end of the connection.
	contexts sync.Map
	dialled  atomic.Bool
}

func (o *outsideCalls) track(dial dialer.Dialer) dialer.Dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		o.dialled.Store(true)
		if _, known := o.standIns.Load(address); known {
			slowcall.HangsWhile(ctx, func() bool { return false })
		}
		connection, err := dial(ctx, network, address)
		if err == nil {
			o.contexts.Store(connection.LocalAddr().String(), ctx)
		}
		return connection, err
	}
}

// callOf returns the context of the call that sent a request to a stand-in, or nil if flowd did not send it.
func (o *outsideCalls) callOf(r *http.Request) context.Context {
	found, _ := o.contexts.Load(r.RemoteAddr)
	ctx, _ := found.(context.Context)
	return ctx
}

// hang lets flowd count as at rest while a stand-in holds the request, until the channel is closed.
func (o *outsideCalls) hang(r *http.Request, until <-chan struct{}) {
	if ctx := o.callOf(r); ctx != nil {
		slowcall.HangsWhile(ctx, func() bool {
			select {
			case <-until:
				return false
			default:
				return true
			}
		})
	}
}
