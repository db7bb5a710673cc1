package web

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

var dial = (&net.Dialer{}).DialContext

// handle redirects as its query says, and otherwise echoes the request.
func handle(w http.ResponseWriter, r *http.Request) {
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		http.Redirect(w, r, r.URL.Query().Get("to"), status)
		return
	}
	body, _ := io.ReadAll(r.Body)
	_, _ = io.WriteString(w, strings.Join([]string{r.Method, r.Header.Get("Authorization"), r.Header.Get("X-Key"), r.Referer(), string(body)}, "|"))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func get(url string) Request {
	return Request{Method: "GET", URL: url, Header: http.Header{"Authorization": {"a"}, "X-Key": {"k"}}, Limit: time.Minute}
}

func TestRedirects(t *testing.T) {
	home, other := serve(t, handle), serve(t, handle)
	secure := httptest.NewTLSServer(http.HandlerFunc(handle))
	defer secure.Close()
	trust := TLS{CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))}
	for _, c := range []struct{ name, url, body, want string }{
		{"same server", home + "?status=302&to=/x", "", "GET|a|k||"},
		{"another port", home + "?status=302&to=" + other, "", "GET||||"},
		{"there and back", home + "?status=302&to=" + other + "?status=302%26to=" + home, "", "GET||||"},
		{"https to http", secure.URL + "?status=302&to=" + home, "", "302"},
		{"body to the same server", home + "?status=307&to=/x", "b", "POST|a|k||b"},
		{"body to another", home + "?status=307&to=" + other, "b", "307"},
		{"POST would become GET", home + "?status=301&to=/x", "b", "301"},
		{"see other", home + "?status=303&to=" + other, "b", "GET||||"},
		{"expected", home + "?status=308&to=/x", "", "308"},
	} {
		request := get(c.url)
		if request.TLS, request.Expect, request.Body = trust, []int{308}, c.body; c.body != "" {
			request.Method = "POST"
		}
		reply, err := request.Send(t.Context(), dial)
		if reply.Status != http.StatusOK {
			reply.Body = strconv.Itoa(reply.Status)
		}
		if err != nil || reply.Body != c.want {
			t.Errorf("%s: got %q and %v, want %q", c.name, reply.Body, err, c.want)
		}
	}
}

func TestErrorsLeaveTheURLOut(t *testing.T) {
	loop := get(serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.String(), http.StatusFound) }) + "?token=t")
	if _, err := loop.Send(t.Context(), dial); err == nil || err.Error() != "more than 10 redirects" {
		t.Errorf("a loop gives %v", err)
	}
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("not allowed") }
	if _, err := loop.Send(t.Context(), refuse); err == nil || err.Error() != "not allowed" {
		t.Errorf("a dialer's refusal gives %v", err)
	}
	hanging := get(serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	hanging.Limit = time.Millisecond
	if _, err := hanging.Send(t.Context(), dial); err == nil || err.Error() != "no complete answer within 1ms" {
		t.Errorf("a server that hangs gives %v", err)
	}
}

func TestBodyLimit(t *testing.T) {
	for size, fits := range map[int]bool{BodyLimit: true, BodyLimit + 1: false} {
		reply, err := get(serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) })).Send(t.Context(), dial)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := reply.Output(); (err == nil) != fits {
			t.Errorf("%d bytes give %v", size, err)
		}
	}
}

func TestEndlessRepliesAreCutOff(t *testing.T) {
	endless := get(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(w, gzip.HuffmanOnly)
		for chunk, err := make([]byte, 1<<16), error(nil); err == nil; {
			_, err = packed.Write(chunk)
		}
	}))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	reply, err := endless.Send(t.Context(), dial)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || !reply.TooLarge || allocated > 8*BodyLimit {
		t.Errorf("an endless body gives %v after %d MiB", err, allocated>>20)
	}
	_, err = get(serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Long", strings.Repeat("a", headerLimit)) })).Send(t.Context(), dial)
	if err == nil || !strings.Contains(err.Error(), "headers exceeded") {
		t.Errorf("long headers give %v", err)
	}
}

func TestConnectionsAreNotKept(t *testing.T) {
	reply, err := get(serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, strconv.FormatBool(r.Close)) })).Send(t.Context(), dial)
	if err != nil || reply.Body != "true" {
		t.Errorf("the request asks to close: %q, %v", reply.Body, err)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999": longestPause,
		"Tue, 01 Jan 2030 00:05:00 GMT": 5 * time.Minute, "Mon, 31 Dec 2029 00:00:00 GMT": 0,
	} {
		if got := (Reply{Header: http.Header{"Retry-After": {text}}}).RetryAfter(now); got != want {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}

func TestDescribeNeverCuts(t *testing.T) {
	for body, want := range map[string]string{
		"":                        "502 Bad Gateway",
		"no upstream\n":           "502 Bad Gateway: no upstream",
		"\xff":                    "502 Bad Gateway (a body of 1 bytes is not shown)",
		strings.Repeat("x", 1025): "502 Bad Gateway (a body of 1025 bytes is not shown)",
	} {
		if got := (Reply{Status: 502, Body: body}).Describe(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAReplyKeepsItsBytes(t *testing.T) {
	for _, c := range []struct {
		contentType, body string
		json              any
	}{
		{"application/octet-stream", "\"caf\xe9\"", nil},
		{"text/plain; charset=utf-8", "\"caf\xe9\"", nil},
		{"application/json; charset=ISO-8859-1", `"café"`, "café"},
	} {
		got, err := Reply{Status: 200, Header: http.Header{"Content-Type": {c.contentType}}, Body: "\"caf\xe9\""}.Output()
		if err != nil || got["body"] != c.body || got["json"] != c.json {
			t.Errorf("%s gives %q and %v", c.contentType, got, err)
		}
	}
	if _, err := (Reply{Status: 200, Header: http.Header{"Content-Type": {"application/json"}}, Body: "\"\xe9\""}).Output(); err == nil {
		t.Error("JSON that is no UTF-8 passes")
	}
}
