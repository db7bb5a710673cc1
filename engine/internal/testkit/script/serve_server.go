package script

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// A server stands in for an outside service, on loopback.
type server struct {
	http *httptest.Server
	gate gate

	mu sync.Mutex
	// routes is nil until the script gives some, and every request then gets 200.
	routes []*route
	down   bool
	// changed is closed and replaced whenever routes or down is set.
	changed  chan struct{}
	received []any

	calls    *outsideCalls
	crashRun *CrashRun
	// replied has the last reply to each request in a crash test, by identityOf.
	replied map[string]pastReply
}

func startServer(name string, secure bool, calls *outsideCalls, run *CrashRun) *server {
	s := &server{changed: make(chan struct{}), calls: calls, crashRun: run, replied: map[string]pastReply{}}
	s.http = httptest.NewUnstartedServer(run.service(name, s))
	calls.standIns.Store(s.http.Listener.Addr().String(), true)
	s.http.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.gate.Listener = s.http.Listener
	s.http.Listener = &s.gate
	if secure {
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	return s
}

// set takes the server down or brings it up, and wakes the requests that hang. Nil routes leave those that it has.
func (s *server) set(down bool, routes []*route) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
	if routes != nil {
		s.routes = routes
	}
	close(s.changed)
	s.changed = make(chan struct{})
	// This comes last, so that a request that hangs is aborted, and does not end as if its client had given up.
	s.gate.setShut(down)
}

func (s *server) close() {
	s.set(true, nil)
	s.http.Close()
}

func (s *server) requests() []any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := plainRequest(r, string(body))
	for isNew := true; ; isNew = false {
		answer, changed := s.answer(request, isNew)
		if !answer.Hang {
			answer.write(w)
			return
		}
		s.calls.hang(r, changed)
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func (s *server) answer(request map[string]any, isNew bool) (_ reply, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		panic(http.ErrAbortHandler)
	}
	if isNew {
		s.received = append(s.received, request)
	}
	if s.routes == nil {
		return reply{}, nil
	}
	for _, r := range s.routes {
		if mismatch(r.pattern, request) == "" {
			return s.replyAgain(request, r.next), s.changed
		}
	}
	return reply{Status: http.StatusNotFound, Body: "no route matches"}, nil
}
