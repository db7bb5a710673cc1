package webhook

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/net/netutil"
)

func TestSlowClientsKeepNoSenderOut(t *testing.T) {
	const places = 4
	head := fmt.Sprintf("POST /hooks/default/hook HTTP/1.1\r\nHost: flowd\r\nContent-Length: %d\r\n\r\n", MostBodyBytes)
	for name, begun := range map[string]string{
		"nothing": "", "headers": head, "a large body": head + strings.Repeat("x", smallBody+1),
		"a body that is refused unread": strings.Replace(head, "/hooks/", "/", 1),
	} {
		t.Run(name, func(t *testing.T) {
			r := &Receiver{
				options:  Options{Now: time.Now, KnowsWorkflows: func() bool { return true }},
				arriving: &lobby{places: places}, largeBodies: &lobby{places: places}, started: true,
			}
			server, listener := r.server(), lo.Must(net.Listen("tcp", "127.0.0.1:0"))
			// No place may come free only because time has passed.
			server.ReadHeaderTimeout, server.ReadTimeout = 0, 0
			go server.Serve(netutil.LimitListener(listener, 2*places)) //nolint:errcheck // It ends with the server.
			defer server.Close()
			for range 4 * places {
				slow := lo.Must(net.Dial("tcp", listener.Addr().String()))
				defer slow.Close()
				_, _ = io.WriteString(slow, begun) // It may have lost its place already.
			}
			client := http.Client{Timeout: time.Minute}
			reply, err := client.Post("http://"+listener.Addr().String()+"/hooks/default/hook", "", strings.NewReader(strings.Repeat("x", MostBodyBytes)))
			if err != nil {
				t.Fatal(err)
			}
			if reply.Body.Close(); reply.StatusCode != http.StatusUnauthorized {
				t.Errorf("got %s, and so the request was not looked at", reply.Status)
			}
		})
	}
}

// A caller notes its name when it is closed.
type caller struct {
	net.Conn
	address string
	closed  *[]string
}

func (c caller) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.address))
}

func (c caller) Close() error {
	*c.closed = append(*c.closed, c.address)
	return nil
}

func TestTheAddressWithTheMostConnectionsLosesItsOldest(t *testing.T) {
	var closed []string
	l := &lobby{places: 3}
	enter := func(addresses ...string) {
		for _, address := range addresses {
			l.enter(caller{address: address, closed: &closed})
		}
	}
	enter("192.0.2.1:1", "192.0.2.2:1", "192.0.2.2:2", "192.0.2.2:3", "192.0.2.3:1")
	l.leave(caller{address: "192.0.2.3:1", closed: &closed})
	enter("192.0.2.4:1", "192.0.2.5:1")
	if want := []string{"192.0.2.2:1", "192.0.2.2:2", "192.0.2.1:1"}; !slices.Equal(closed, want) {
		t.Errorf("it closed %v, want %v", closed, want)
	}
}
