package steps

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/login"
	"flowd.dev/flowd/steps/internal/web"
)

// A client is a connection whose Secrets have been read. It may be used in step.Work's Do.
type client struct {
	settings connection
	server   *url.URL
	// like has what all requests share.
	like    web.Request
	login   login.Method
	outside login.Outside
	// unpaced means that a server's 429 with Retry-After does not hold back the workflow's other requests.
	unpaced bool
}

// request returns one with the connection's settings, for the caller to add to.
func (c client) request(method, target string) web.Request {
	request := c.like
	request.Method, request.URL, request.Header = method, target, c.like.Header.Clone()
	return request
}

// identify gives the Request of a step.Work. It leaves out what Secrets hold, or a change that is in flight while one is
// rotated would be sent again.
func (c client) identify(request web.Request) any {
	own := request.Header.Clone()
	maps.DeleteFunc(own, func(name string, texts []string) bool { return slices.Equal(texts, c.like.Header[name]) })
	return []any{c.settings, request.Method, request.URL, own, request.Body, request.Expect, request.Limit}
}

// An exchange is a reply, and the credentials that were made on the way to it.
type exchange struct {
	reply       web.Reply
	credentials []string
}

// hide is for the step to call before it reports anything of the exchange, even one that has failed.
func (e exchange) hide(call *step.Call) {
	for _, credential := range e.credentials {
		call.Hide(credential)
	}
}

// pause is the key under which the cache has a server's wish to be left alone.
type pause struct {
	Server string
	Login  login.Method
	Header http.Header
}

// send logs in and makes the request, all within its limit. An error that wraps login.ErrNotSent is from before that.
func (c client) send(ctx context.Context, request web.Request) (e exchange, err error) {
	if target, err := url.Parse(request.URL); err != nil || !web.SameOrigin(target, c.server) {
		return e, login.NotSent(errors.New("it is not on the connection's server, which alone gets its credentials"))
	}
	key := pause{c.server.String(), c.login, c.like.Header}
	if _, left := c.outside.Cache.Get(key); !c.unpaced && left > 0 {
		return exchange{reply: askedToWait(left)}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, request.Limit)
	defer cancel()
	e.reply, e.credentials, err = c.login.Send(ctx, request, c.outside)
	if wait := e.reply.RetryAfter(c.outside.Cache.Now()); !c.unpaced && e.reply.Status == http.StatusTooManyRequests && wait > 0 {
		c.outside.Cache.Put(key, "", wait)
	}
	return e, err
}

// askedToWait stands in for the reply that the server has said it would give.
func askedToWait(left time.Duration) web.Reply {
	seconds := strconv.Itoa(int((left + time.Second - 1) / time.Second))
	return web.Reply{
		Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {seconds}},
		Body: "not sent, as the server has asked this connection to wait",
	}
}

// hideCredentials hides what follows the scheme, since a server may quote just that.
func hideCredentials(call *step.Call, header http.Header) {
	authorization := header.Get("Authorization")
	if _, credentials, found := strings.Cut(authorization, " "); found {
		authorization = credentials
	}
	call.Hide(authorization)
}

// hideLogin masks the login of a URL, and returns it.
func hideLogin(call *step.Call, user *url.Userinfo) login.Fixed {
	password, _ := user.Password()
	basic := login.Basic(user.Username(), password)
	call.Hide([]any{password, basic.Credentials})
	return basic
}
