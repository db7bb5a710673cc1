package script

import (
	"io"
	"net"
	"strings"
	"sync"
)

// A gate is a listener that drops every connection while it is shut.
// It keeps its port meanwhile, or another script could take it.
type gate struct {
	net.Listener

	mu       sync.Mutex
	shut     bool
	admitted []net.Conn
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		connection, err := g.Listener.Accept()
		if err != nil || g.admit(connection) {
			return connection, err
		}
		connection.Close()
	}
}

func (g *gate) admit(connection net.Conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.shut {
		g.admitted = append(g.admitted, connection)
	}
	return !g.shut
}

// setShut opens the gate, or shuts it and closes the connections that it has let in.
func (g *gate) setShut(shut bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut = shut
	if shut {
		for _, connection := range g.admitted {
			connection.Close()
		}
		g.admitted = nil
	}
}

// A proxy forwards what its gate lets in to an API server.
type proxy struct{ gate }

func openProxy(server string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{gate{Listener: listener}}
	go func() {
		for {
			near, err := p.Accept()
			if err != nil {
				return
			}
			go forward(near, strings.TrimPrefix(server, "https://"))
		}
	}()
	return p, nil
}

func (p *proxy) url() string { return "https://" + p.Addr().String() }

func (p *proxy) close() {
	p.Close()
	p.setShut(true)
}

func forward(near net.Conn, server string) {
	defer near.Close()
	far, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near) // An error only means that one end has closed.
		far.Close()
	}()
	_, _ = io.Copy(near, far)
}
