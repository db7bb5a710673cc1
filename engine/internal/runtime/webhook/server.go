package webhook

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/net/netutil"
)

// Listen serves on a listener until the server is shut down.
func (r *Receiver) Listen(listener net.Listener) *http.Server {
	server := r.server()
	go server.Serve(netutil.LimitListener(listener, mostConnections)) //nolint:errcheck // It ends with the listener.
	return server
}

// connectionKey finds a request's net.Conn in its context.
type connectionKey struct{}

func (r *Receiver) server() *http.Server {
	server := &http.Server{
		Handler: r, MaxHeaderBytes: mostHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: AnswerTimeout,
		ConnContext: func(ctx context.Context, connection net.Conn) context.Context {
			r.arriving.enter(connection)
			return context.WithValue(ctx, connectionKey{}, connection)
		},
		ConnState: func(connection net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				r.arriving.leave(connection)
			}
		},
	}
	// An idle connection would take the place of a sender.
	server.SetKeepAlivesEnabled(false)
	return server
}

// A lobby limits the connections whose senders are not yet known. When it is full it closes one of them, and not the
// newcomer, so that being slow keeps nobody else out.
type lobby struct {
	places int

	mu sync.Mutex
	// guests have the oldest first.
	guests []guest
}

type guest struct {
	net.Conn
	from netip.Addr
}

// enter makes room by closing the oldest connection of the address that has the most.
func (l *lobby) enter(connection net.Conn) {
	from, _ := netip.ParseAddrPort(connection.RemoteAddr().String()) // It is a TCP address.
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.guests) == l.places {
		counts := lo.CountValuesBy(l.guests, func(g guest) netip.Addr { return g.from })
		oldest, at := lo.MaxIndexBy(l.guests, func(a, b guest) bool { return counts[a.from] > counts[b.from] })
		l.guests = slices.Delete(l.guests, at, at+1)
		oldest.Close()
	}
	l.guests = append(l.guests, guest{connection, from.Addr()})
}

func (l *lobby) leave(connection net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guests = slices.DeleteFunc(l.guests, func(g guest) bool { return g.Conn == connection })
}
