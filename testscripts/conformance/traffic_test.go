package conformance

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"

	"golang.org/x/net/websocket"
	"sigs.k8s.io/gateway-api/conformance/utils/config"
	"sigs.k8s.io/gateway-api/conformance/utils/roundtripper"

	"flowd.dev/flowd/testscripts/internal/bigip"
)

// A roundTripper is the suite's own client, on connections that end in the stand-in and never leave the process.
type roundTripper struct {
	client roundtripper.DefaultRoundTripper
	device *bigip.Device
	pods   *pods
}

func newRoundTripper(timeouts config.TimeoutConfig, device *bigip.Device, pods *pods) *roundTripper {
	r := &roundTripper{device: device, pods: pods}
	r.client = roundtripper.DefaultRoundTripper{TimeoutConfig: timeouts, CustomDialContext: r.dial}
	return r
}

func (r *roundTripper) CaptureRoundTrip(request roundtripper.Request) (*roundtripper.CapturedRequest, *roundtripper.CapturedResponse, error) {
	// For these the client would dial the Gateway's address itself.
	if request.Protocol == roundtripper.H2Protocol || request.Protocol == roundtripper.H2CPriorKnowledgeProtocol {
		return nil, nil, errors.New("the stand-in does not speak HTTP/2")
	}
	return r.client.CaptureRoundTrip(request)
}

// noWebSockets takes the place of a dialer that would reach for the Gateway's address.
type noWebSockets struct{}

func (noWebSockets) Dial(_, _, _ string) (*websocket.Conn, error) {
	return nil, errors.New("the stand-in does not carry WebSockets")
}

func (r *roundTripper) dial(_ context.Context, _, address string) (net.Conn, error) {
	socket, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	connection, err := r.device.Connect(socket)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		defer connection.Close()
		if err := r.serve(far, connection); err != nil {
			log.Printf("the device drops a connection to %s: %v", address, err)
		}
	}()
	return near, nil
}

// serve answers one request, which is all that the client sends on a connection.
func (r *roundTripper) serve(wire net.Conn, connection *bigip.Connection) error {
	secure, err := connection.TLS()
	if err != nil {
		return err
	}
	if secure != nil {
		wire = tls.Server(wire, secure)
	}
	request, err := http.ReadRequest(bufio.NewReader(wire))
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, request.Body); err != nil {
		return err
	}
	sent := bigip.Request{Method: request.Method, URI: request.RequestURI, Headers: []bigip.Header{{Name: "Host", Value: request.Host}}}
	for name, values := range request.Header {
		for _, value := range values {
			sent.Headers = append(sent.Headers, bigip.Header{Name: name, Value: value})
		}
	}
	status, headers, body, err := r.route(connection, sent)
	if err != nil {
		return err
	}
	response := http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Request: request, Header: http.Header{},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	for _, header := range headers {
		response.Header.Add(header.Name, header.Value)
	}
	return response.Write(wire)
}

// route runs the iRule, and has a member of the pool that it picks answer.
func (r *roundTripper) route(connection *bigip.Connection, request bigip.Request) (status int, headers []bigip.Header, body []byte, err error) {
	outcome, err := connection.Send(request)
	if err != nil || outcome.Pool == "" {
		return outcome.Status, outcome.Headers, nil, err
	}
	if len(outcome.Endpoints) == 0 {
		return 0, nil, nil, fmt.Errorf("the pool %s has no member", outcome.Pool)
	}
	member := outcome.Endpoints[rand.N(len(outcome.Endpoints))]
	headers, body, ok := r.pods.answer(member, outcome.Forwarded)
	if !ok {
		return 0, nil, nil, fmt.Errorf("no Pod listens at %s", member)
	}
	headers, err = connection.Receive(headers)
	return http.StatusOK, headers, body, err
}
