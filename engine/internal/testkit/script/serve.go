package script

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"flowd.dev/flowd/engine/internal/data/value"
)

var serverName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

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
