package testscripts

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/testscripts/internal/bigip"
)

func (l bigIPLine) connect() (*bigip.Connection, error) {
	needProgram(l.ts, "tclsh")
	socket, err := netip.ParseAddrPort(l.args[0])
	if err != nil {
		return nil, err
	}
	return l.Connect(socket)
}

// send is `bigip-send DEVICE ADDRESS:PORT 'METHOD HOST URI' [HEADER...] RESULT`. The request follows the script's previous
// one on a connection that is kept alive.
func (l bigIPLine) send() error {
	connection, err := l.connect()
	if err != nil {
		return err
	}
	defer connection.Close()
	last, start := len(l.args)-1, strings.Fields(l.args[1])
	request := bigip.Request{Method: start[0], URI: start[2], Headers: []bigip.Header{{Name: "Host", Value: start[1]}}}
	for _, line := range l.args[2:last] {
		name, value, _ := strings.Cut(line, ": ")
		request.Headers = append(request.Headers, bigip.Header{Name: name, Value: value})
	}
	var got string
	for _, sent := range append(l.rack.lastSent, request) {
		if got, err = describeShares(connection, sent); err != nil {
			return err
		}
	}
	l.rack.lastSent = []bigip.Request{request}
	if got != l.args[last] {
		return fmt.Errorf("the request goes to\n\t%s\nwant\n\t%s", got, l.args[last])
	}
	return nil
}

// describeShares has rand() sweep its range, if the rule calls it, so that the shares are exact.
func describeShares(connection *bigip.Connection, request bigip.Request) (string, error) {
	var outcomes []string
	for percent, drawn := 0, true; drawn && percent < 100; percent++ {
		drawn = false
		connection.Chance = func() float64 {
			drawn = true
			return (float64(percent) + 0.5) / 100
		}
		outcome, err := describeOutcome(connection, request)
		if err != nil {
			return "", err
		}
		outcomes = append(outcomes, outcome)
	}
	shares := lo.Uniq(outcomes)
	if len(shares) == 1 {
		return shares[0], nil
	}
	for i, outcome := range shares {
		shares[i] = fmt.Sprintf("%d%% %s", lo.Count(outcomes, outcome), outcome)
	}
	return strings.Join(shares, ", "), nil
}

// describeOutcome gives the device's own answer, or else the pool and what was changed: HOST and URI, after ">" the
// request's headers, and after "<" the response's.
func describeOutcome(connection *bigip.Connection, request bigip.Request) (string, error) {
	outcome, err := connection.Send(request)
	if outcome.Pool == "" {
		return fmt.Sprint(outcome.Status) + joinHeaders(" ", outcome.Headers, " ", " "), err
	}
	text := outcome.Pool
	host, headers := splitHeaders(request.Headers, request)
	newHost, newHeaders := splitHeaders(outcome.Forwarded.Headers, request)
	if newHost != host || outcome.Forwarded.URI != request.URI {
		text += " " + newHost + " " + outcome.Forwarded.URI
	}
	if !slices.Equal(newHeaders, headers) {
		text += joinHeaders(" > ", newHeaders, ": ", " | ")
	}
	fromMember := []bigip.Header{{Name: "server", Value: "backend"}}
	response, err := connection.Receive(fromMember)
	if !slices.Equal(response, fromMember) {
		text += joinHeaders(" < ", response, ": ", " | ")
	}
	return text, err
}

// splitHeaders leaves out the X-Forwarded headers, which every request gains, unless the client sent one of that name.
func splitHeaders(headers []bigip.Header, sent bigip.Request) (host string, others []bigip.Header) {
	for _, header := range headers {
		wasSent := slices.ContainsFunc(sent.Headers, func(h bigip.Header) bool { return strings.EqualFold(h.Name, header.Name) })
		if header.Name == "Host" {
			host += header.Value
		} else if wasSent || !strings.HasPrefix(header.Name, "X-Forwarded-") {
			others = append(others, header)
		}
	}
	return host, others
}

func joinHeaders(mark string, headers []bigip.Header, within, between string) (text string) {
	for i, header := range headers {
		text += lo.Ternary(i == 0, mark, between) + header.Name + within + header.Value
	}
	return text
}

// printHandshake is `bigip-handshake DEVICE ADDRESS:PORT SERVER_NAME`. For each version of TLS that a client can agree on,
// it prints the names of the certificates that it is sent.
func (l bigIPLine) printHandshake() error {
	connection, err := l.connect()
	if err != nil {
		return err
	}
	defer connection.Close()
	config, err := connection.TLS()
	for version := uint16(tls.VersionTLS10); err == nil && version <= tls.VersionTLS13; version++ {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_ = tls.Server(far, config).Handshake() // The client sees how it went.
		}()
		client := tls.Client(near, &tls.Config{ServerName: l.args[1], MinVersion: version, MaxVersion: version, InsecureSkipVerify: true})
		if client.Handshake() == nil {
			fmt.Fprint(l.ts.Stdout(), tls.VersionName(version), ":")
			for _, certificate := range client.ConnectionState().PeerCertificates {
				fmt.Fprint(l.ts.Stdout(), " ", certificate.Subject.CommonName)
			}
			fmt.Fprintln(l.ts.Stdout())
		}
		near.Close()
	}
	return err
}
