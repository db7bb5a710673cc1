// Package dialer opens every connection that a workflow makes outside its own cluster, and limits the hosts that a
// Workflow resource may reach.
package dialer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"flowd.dev/flowd/internal/textfile"
)

const dialTimeout = 10 * time.Second

// ErrOnlyResources is for an Allowlist that is given with a workflow's file, on which it would have no effect.
var ErrOnlyResources = errors.New("--allow-host and --allow-hosts-file are for Workflow resources; a workflow's file reaches any host")

// A Dialer opens connections.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Anywhere is the dialer of trusted workflows.
var Anywhere Dialer = (&net.Dialer{Timeout: dialTimeout}).DialContext

// An Allowlist refuses every host that it does not list. The zero value refuses all.
type Allowlist struct {
	rules []rule
	// File, if set, has more rules. It is read for each connection, so that an edit needs no restart.
	File string
}

// Add parses a rule and adds it.
func (a *Allowlist) Add(text string) error {
	parsed, err := parseRule(text)
	a.rules = append(a.rules, parsed)
	return err
}

// Empty reports whether it has been given neither a rule nor a file.
func (a *Allowlist) Empty() bool { return len(a.rules) == 0 && a.File == "" }

// Check reports a file that cannot be read or understood.
func (a *Allowlist) Check() error {
	_, err := a.current()
	return err
}

func (a *Allowlist) current() ([]rule, error) {
	if a.File == "" {
		return a.rules, nil
	}
	data, err := os.ReadFile(a.File)
	if err != nil {
		return nil, err
	}
	more, err := parseRules(textfile.Decode(data))
	if err != nil {
		return nil, fmt.Errorf("%s:%w", a.File, err)
	}
	return slices.Concat(a.rules, more), nil
}

// Dial connects if a rule allows it. It checks the address that it really connects to, so a name that resolves
// differently each time cannot get past the rules.
func (a *Allowlist) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	rules, err := a.current()
	if err != nil {
		return nil, err
	}
	rules = slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !r.mayCover(host, port) })
	refusal := fmt.Errorf("%s is not an allowed host; whoever runs flowd can list it with --allow-host", address)
	if len(rules) == 0 {
		// The name is not even looked up, as a DNS query could carry data out of the cluster.
		return nil, refusal
	}
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil || !slices.ContainsFunc(rules, func(r rule) bool { return r.allows(to.Addr().Unmap().WithZone("")) }) {
			return refusal
		}
		return nil
	}}
	connection, err := dialer.DialContext(ctx, network, address)
	if errors.Is(err, refusal) {
		// The dialer's own error would reveal what the name resolves to.
		return nil, refusal
	}
	return connection, err
}
