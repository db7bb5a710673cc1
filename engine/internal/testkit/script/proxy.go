package script

import (
	"io"
	"net"
	"strings"
	"sync"
)

// A proxy forwards connections to a server, unless it is cut. It keeps its port while it is cut.
type proxy struct {
	listener net.Listener

	mu   sync.Mutex
	cut  bool
	open map[net.Conn]bool
}

func openProxy(server string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener, open: map[net.Conn]bool{}}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(near, strings.TrimPrefix(server, "https://"))
		}
	}()
	return p, nil
}

func (p *proxy) url() string { return "https://" + p.listener.Addr().String() }

func (p *proxy) forward(near net.Conn, server string) {
	defer near.Close()
	if !p.admit(near) {
		return
	}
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

func (p *proxy) admit(near net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[near] = true
	return !p.cut
}

func (p *proxy) setCut(cut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut = cut; !cut {
		return
	}
	for near := range p.open {
		near.Close()
	}
	clear(p.open)
}

func (p *proxy) close() {
	p.listener.Close()
	p.setCut(true)
}
