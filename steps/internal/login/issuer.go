package login

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"flowd.dev/flowd/steps/internal/web"
)

// An issuer carries the requests for a token, by the same way and within the same limits as the request that
// needs the token. It obeys Retry-After.
type issuer struct {
	like    web.Request
	outside Outside
	// key is that of the token in the cache.
	key any

	last web.Reply
	// credentials are those that were sent.
	credentials []string
}

// refusal is the key under which the cache has the reply of a server that wants to be left alone.
type refusal struct{ Token any }

// client is for a library. It follows no redirect, since web.Request has done that.
func (i *issuer) client() *http.Client {
	return &http.Client{Transport: i, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	defer func() { _ = r.Body.Close() }()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if _, credentials, found := strings.Cut(r.Header.Get("Authorization"), " "); found {
		i.credentials = append(i.credentials, credentials)
	}
	reply, err := i.send(r.Context(), r.Method, r.URL.String(), r.Header.Clone(), string(body))
	if i.last = reply; err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: reply.Status, Header: reply.Header, Body: io.NopCloser(strings.NewReader(reply.Body)), ContentLength: int64(len(reply.Body)), Request: r,
	}, nil
}

func (i *issuer) send(ctx context.Context, method, target string, header http.Header, body string) (web.Reply, error) {
	if status, left := i.outside.Cache.Get(refusal{i.key}); left > 0 {
		return web.Reply{}, errors.New(status + ", and the server has asked to wait")
	}
	request := i.like
	request.Method, request.URL, request.Header, request.Body, request.Expect = method, target, header, body, nil
	header.Set("User-Agent", web.UserAgent)
	service, serviceErr := url.Parse(i.like.URL)
	if server, err := url.Parse(target); err != nil || serviceErr != nil || !web.SameOrigin(service, server) {
		request = request.ForTokenServer()
	}
	reply, err := request.Send(ctx, i.outside.Dial)
	if wait := reply.RetryAfter(i.outside.Cache.Now()); wait > 0 && reply.Status >= http.StatusBadRequest {
		i.outside.Cache.Put(refusal{i.key}, web.Reply{Status: reply.Status}.Describe(), wait)
	}
	return reply, err
}
