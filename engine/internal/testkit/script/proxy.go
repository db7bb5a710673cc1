package script

import (
	"io"
	"net"
	"strings"
	"sync"
)

// A line passes connections on to a server, unless it is cut. It keeps its port meanwhile.
type line struct {
	listener net.Listener

	mu   sync.Mutex
	cut  bool
	open map[net.Conn]bool
}

func openLine(server string) (*line, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &line{listener: listener, open: map[net.Conn]bool{}}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.pass(near, strings.TrimPrefix(server, "https://"))
		}
	}()
	return l, nil
}

func (l *line) url() string { return "https://" + l.listener.Addr().String() }

func (l *line) pass(near net.Conn, server string) {
	defer near.Close()
	if !l.admit(near) {
		return
	}
	far, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near) // Either end's closing is how it ends.
		far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func (l *line) admit(near net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[near] = true
	return !l.cut
}

func (l *line) setCut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut = cut; !cut {
		return
	}
	for near := range l.open {
		near.Close()
	}
	clear(l.open)
}

func (l *line) close() {
	l.listener.Close()
	l.setCut(true)
}
