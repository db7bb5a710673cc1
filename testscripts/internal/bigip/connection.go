package bigip

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
)

// ClientAddress is where every connection comes from.
const ClientAddress = "203.0.113.7"

// A Header is one line of a request or a response.
type Header struct{ Name, Value string }

// A Request has its Host among its headers.
type Request struct {
	Method, URI string
	Headers     []Header
}

// An Outcome is what the device does with a request. It answers with Status and Headers, or else sends it to a pool.
type Outcome struct {
	Status  int
	Headers []Header

	Pool      string
	Endpoints []string
	Forwarded Request
}

// A Connection is a client's to a virtual server. It goes by the configuration of the time when it was made.
type Connection struct {
	// Chance is the iRule's rand().
	Chance func() float64

	tcl       *interpreter
	id        string
	path      string
	partition Partition
	server    *Object
	// attached is the pool that the connection to a member was made for.
	attached string
}

// Connect fails unless one virtual server with one iRule is at the socket.
func (d *Device) Connect(socket netip.AddrPort) (*Connection, error) {
	for name, partition := range d.Partitions() {
		for _, server := range partition {
			if server.socket() != socket {
				continue
			}
			if len(server.IRules) != 1 || partition[server.IRules[0]] == nil {
				return nil, fmt.Errorf("the virtual server at %s does not have one iRule", socket)
			}
			c := &Connection{Chance: rand.Float64, tcl: &d.tcl, path: pathOf(name), partition: partition, server: server}
			c.id = fmt.Sprintf("%p", c)
			return c, c.tcl.do(nil, "open", c.id, partition[server.IRules[0]].IRule)
		}
	}
	return nil, fmt.Errorf("no virtual server is at %s", socket)
}

// Close forgets the iRule's variables.
func (c *Connection) Close() error { return c.tcl.do(nil, "close", c.id) }

// Send runs the event HTTP_REQUEST.
func (c *Connection) Send(request Request) (Outcome, error) {
	request.Headers = slices.Clone(request.Headers)
	e := &event{Connection: c, request: request}
	if err := c.tcl.do(e.command, "fire", c.id, "HTTP_REQUEST"); err != nil {
		return Outcome{}, err
	}
	if len(e.answers) != 1 {
		return Outcome{}, fmt.Errorf("the rule answered %d times", len(e.answers))
	}
	outcome := e.answers[0]
	if outcome.Status != 0 {
		return outcome, nil
	}
	// Without OneConnect a device balances connections, not requests.
	if c.server.ProfileMultiplex != "" {
		c.attached = ""
	}
	c.attached = cmp.Or(c.attached, outcome.Pool)
	return Outcome{Pool: c.attached, Endpoints: c.partition[c.attached].Endpoints(), Forwarded: e.request}, nil
}

// Receive runs the event HTTP_RESPONSE on a member's headers, and returns those that the client gets.
func (c *Connection) Receive(headers []Header) ([]Header, error) {
	e := &event{Connection: c, request: Request{Headers: slices.Clone(headers)}}
	err := c.tcl.do(e.command, "fire", c.id, "HTTP_RESPONSE")
	return e.request.Headers, err
}

// object finds one by its full path, as an iRule must give it.
func (c *Connection) object(class, path string) (name string, err error) {
	name, isHere := strings.CutPrefix(path, c.path)
	if !isHere || c.partition[name] == nil || c.partition[name].Class != class {
		return "", errors.New("there is no " + class + " " + path)
	}
	return name, nil
}
