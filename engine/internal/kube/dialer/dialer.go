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
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/internal/textfile"
)

const dialTimeout = 10 * time.Second

// ErrOnlyResources is for an Allowlist that is given with a workflow's file, on which it would have no effect.
var ErrOnlyResources = errors.New("--allow-host and --allow-hosts-file are for Workflow resources; a workflow's file reaches any host")

type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Anywhere is the dialer of trusted workflows.
var Anywhere Dialer = (&net.Dialer{Timeout: dialTimeout}).DialContext

// An Allowlist refuses every host that it does not list. The zero value refuses all.
type Allowlist struct {
	rules []rule
	// File, if set, has more rules. It is read for each connection, so that an edit needs no restart.
	File string
}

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

// current returns the rules that were added, and those in the file, which has one on each line.
func (a *Allowlist) current() ([]rule, error) {
	if a.File == "" {
		return a.rules, nil
	}
	data, err := os.ReadFile(a.File)
	if err != nil {
		return nil, err
	}
	rules := slices.Clone(a.rules)
	for number, line := range strings.Split(textfile.Decode(data), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		parsed, err := parseRule(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", a.File, number+1, err)
		}
		rules = append(rules, parsed)
	}
	return rules, nil
}

// Dial connects if a rule allows it. It checks the address that it really connects to, so a name that resolves
// differently each time cannot get past the rules.
func (a *Allowlist) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if target, isProxy := plugin.Proxied(ctx); isProxy {
		if err := a.checkProxied(target); err != nil {
			return nil, err
		}
	}
	rules, err := a.covering(address)
	if err != nil {
		return nil, err
	}
	refusal := notAllowed(address)
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil || !anyAllows(rules, to.Addr()) {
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

func notAllowed(address string) error {
	return fmt.Errorf("%s is not an allowed host; whoever runs flowd can list it with --allow-host", address)
}

// covering returns the rules that could allow an address, or an error if there is none. The name is then not even
// looked up, as a DNS query could carry data out of the cluster.
func (a *Allowlist) covering(address string) ([]rule, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	rules, err := a.current()
	if rules = slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !r.mayCover(host, port) }); err == nil && len(rules) == 0 {
		err = notAllowed(address)
	}
	return rules, err
}

// checkProxied judges a host that a proxy is to reach. The proxy may resolve its name to anything, so the name itself
// must be listed, and not by a lone *. An address is judged as if it were dialled.
func (a *Allowlist) checkProxied(address string) error {
	rules, err := a.covering(address)
	if err != nil {
		return err
	}
	allowed := slices.ContainsFunc(rules, func(r rule) bool { return r.name != "" })
	if literal, err := netip.ParseAddrPort(address); err == nil {
		allowed = anyAllows(rules, literal.Addr())
	}
	if !allowed {
		return fmt.Errorf("%w, by its name or its domain since it is reached through a proxy", notAllowed(address))
	}
	return nil
}

func anyAllows(rules []rule, address netip.Addr) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.allows(address.Unmap().WithZone("")) })
}

// A rule allows a name, the names that end alike, or a range of addresses.
type rule struct {
	name     string
	wildcard bool
	prefix   netip.Prefix
	// port is empty for all.
	port string
}

// inside are ranges that Go does not count as private, but where clouds keep their metadata services or their Pods.
var inside = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("168.63.129.16/32"),
	netip.MustParsePrefix("192.0.0.0/24"), netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
}

// translated addresses end in the IPv4 address that a NAT64 gateway passes them on to.
var translated = netip.MustParsePrefix("64:ff9b::/96")

// parseRule reads NAME, *.DOMAIN, *, an address or a range, with :PORT after it if only that is meant.
func parseRule(text string) (rule, error) {
	bad := fmt.Errorf("%q is not a host: write a name, *.DOMAIN, an address or a range such as 10.0.0.0/8, with :PORT if you like", text)
	var r rule
	host := text
	if name, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return rule{}, bad
		}
		host, r.port = name, strconv.FormatUint(number, 10)
	}
	if address, err := netip.ParseAddr(host); err == nil {
		r.prefix = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		return r, nil
	}
	if prefix, err := netip.ParsePrefix(host); err == nil {
		r.prefix = prefix
		return r, nil
	}
	r.name, r.wildcard = strings.CutPrefix(canonical(host), "*")
	domain, dotted := strings.CutPrefix(r.name, ".")
	if host != "*" && (dotted != r.wildcard || len(validation.IsDNS1123Subdomain(domain)) > 0) {
		return rule{}, bad
	}
	return r, nil
}

func canonical(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

// mayCover reports whether the rule could allow a host, as far as can be told before the name is resolved.
func (r rule) mayCover(host, port string) bool {
	switch {
	case r.port != "" && r.port != port:
		return false
	case r.wildcard:
		return strings.HasSuffix(canonical(host), r.name)
	}
	return r.prefix.IsValid() || canonical(host) == r.name
}

// allows reports whether the rule allows the address that a host resolved to. A wildcard allows only public addresses,
// since anyone may own a name under it. Only a range allows flowd's own machine, or the link-local addresses where
// clouds hand out credentials.
func (r rule) allows(address netip.Addr) bool {
	switch {
	case r.prefix.IsValid():
		return r.prefix.Contains(address)
	case translated.Contains(address):
		return r.allows(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	case r.wildcard:
		return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc(inside, func(p netip.Prefix) bool { return p.Contains(address) })
	}
	return address.IsGlobalUnicast() || r.name == "localhost" && address.IsLoopback()
}
