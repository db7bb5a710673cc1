package login

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"flowd.dev/flowd/steps/internal/web"
)

// An issuer carries a library's requests for a token, by the same way and within the same limits as the request that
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

// client follows no redirect, since web.Request has done that.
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
	if status, left := i.outside.Cache.Get(refusal{i.key}); left > 0 {
		return nil, errors.New(status + ", and the server has asked to wait")
	}
	request := i.like
	request.Method, request.URL, request.Header, request.Body, request.Expect = r.Method, r.URL.String(), r.Header.Clone(), string(body), nil
	request.Header.Set("User-Agent", web.UserAgent)
	if server, err := url.Parse(i.like.URL); err != nil || !web.SameOrigin(server, r.URL) {
		request = request.ForTokenServer()
	}
	if i.last, err = request.Send(r.Context(), i.outside.Dial); err != nil {
		return nil, err
	}
	if wait := i.last.RetryAfter(i.outside.Cache.Now()); wait > 0 && i.last.Status >= http.StatusBadRequest {
		i.outside.Cache.Put(refusal{i.key}, web.Reply{Status: i.last.Status}.Describe(), wait)
	}
	return &http.Response{
		StatusCode: i.last.Status, Header: i.last.Header, Body: io.NopCloser(strings.NewReader(i.last.Body)), ContentLength: int64(len(i.last.Body)), Request: r,
	}, nil
}
