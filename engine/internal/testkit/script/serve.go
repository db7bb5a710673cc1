package script

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/lazyregexp"
)

var serverName = lazyregexp.New(`^[A-Za-z_]\w*$`)

// standIns has the commands about stand-in HTTP servers.
type standIns struct {
	call
	servers  map[string]*server
	calls    *outsideCalls
	crashRun *CrashRun
}

func (c standIns) serve() error {
	args := slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool { return arg == "--tls" })
	secure := len(args) < len(c.args)
	if len(args) == 0 || len(args) > 2 || !serverName.MatchString(args[0]) {
		return errUsage
	}
	name, s := args[0], c.servers[args[0]]
	var routes []*route
	if len(args) == 2 {
		var err error
		if routes, err = parseRoutes(c.fileOrText(args[1])); err != nil {
			c.ts.Fatalf("%s: %v", args[1], err)
		}
	}
	switch {
	case s == nil:
		s = startServer(name, secure, c.calls, c.crashRun)
		c.ts.Defer(s.close)
		c.servers[name] = s
		c.ts.Setenv(name, s.http.URL)
		if secure {
			ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.http.Certificate().Raw})
			c.ts.Setenv(name+"_CA", string(ca))
			c.ts.Setenv(name+"_CA_BASE64", base64.StdEncoding.EncodeToString(ca))
			c.ts.Setenv(name+"_CA_YAML", strconv.Quote(string(ca)))
		}
	case secure && s.http.TLS == nil:
		return fmt.Errorf("%s was started without --tls", name)
	}
	s.set(false, routes)
	return nil
}

func (c standIns) serveDown() error {
	c.server().set(true, nil)
	return nil
}

func (c standIns) expectReceived() error {
	s, args := c.server(), c.args[1:]
	count, err := strconv.ParseUint(args[0], 10, 31)
	counted := err == nil
	if counted {
		args = args[1:]
	}
	if len(args) > 1 {
		return errUsage
	}
	var pattern any = map[string]any{}
	if len(args) == 1 {
		pattern, err = value.FromYAML(c.fileOrText(args[0]))
		c.ts.Check(err)
	}
	patterns, inOrder := pattern.([]any)
	if !inOrder || counted {
		patterns = []any{pattern}
	}
	for _, each := range patterns {
		c.ts.Check(checkRequestPattern(each))
	}
	return c.eventually(func() error {
		requests := s.requests()
		if inOrder {
			if difference := mismatch(pattern, c.crashRun.withoutRepeats(patterns, requests)); difference != "" {
				return fmt.Errorf("the requests to %s do not match:\n%s", c.args[0], difference)
			}
			return nil
		}
		fitting := slices.DeleteFunc(slices.Clone(requests), func(request any) bool { return mismatch(pattern, request) != "" })
		if counted && c.crashRun.countFits(int(count), fitting) || !counted && len(fitting) > 0 {
			return nil
		}
		return fmt.Errorf("%d of the %d requests to %s match:\n%s", len(fitting), len(requests), c.args[0], asYAML(requests))
	})
}

func (c standIns) received() error {
	_, err := fmt.Fprint(c.ts.Stdout(), asYAML(c.server().requests()))
	return err
}

// server returns the server that the first argument names.
func (c standIns) server() *server {
	s := c.servers[c.args[0]]
	if s == nil {
		c.ts.Fatalf("no server is named %q; give the name from serve, without a $", c.args[0])
	}
	return s
}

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
	store    *restStore

	calls    *outsideCalls
	crashRun *CrashRun
	// replied has the last reply to each request in a crash test, by identityOf.
	replied map[string]pastReply
}

func startServer(name string, secure bool, calls *outsideCalls, run *CrashRun) *server {
	s := &server{changed: make(chan struct{}), calls: calls, crashRun: run, replied: map[string]pastReply{}, store: newRESTStore()}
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
		if answer.held != nil {
			answer.held.write(w)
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
	return s.route(s.routes, request), s.changed
}

func (s *server) route(routes []*route, request map[string]any) reply {
	at := slices.IndexFunc(routes, func(r *route) bool { return r.matches(request) })
	if at < 0 {
		return reply{Status: http.StatusNotFound, Body: "no route matches"}
	}
	if collection := routes[at].Collection; collection != nil {
		return s.store.answer(collection, request)
	}
	answer := s.replyAgain(request, routes[at].next)
	if answer.Pass {
		if passed := s.route(routes[at+1:], request); answer.Status == 0 && !answer.Hang {
			return passed
		} else if answer.Hang {
			answer.held = &passed
		}
	}
	return answer
}
