// Package login adds credentials to HTTP requests, and gets the tokens that this takes. It reads no Secret.
package login

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/oci"
	"flowd.dev/flowd/steps/internal/web"
)

// A Method is one way to log in. Its JSON form says as whom.
type Method interface {
	// Send makes the request. It also returns the credentials that it came by, for the caller to hide.
	Send(context.Context, web.Request, Outside) (_ web.Reply, credentials []string, err error)
}

// Outside is how a Method connects, and where it keeps tokens.
type Outside struct {
	Dial  step.Dialer
	Cache step.Cache
}

// ErrNotSent is in the chain of an error from before the request, which the server therefore has not acted on.
var ErrNotSent = errors.New("the request was not sent")

type notSent struct{ error }

func (e notSent) Unwrap() []error { return []error{e.error, ErrNotSent} }

// NotSent adds ErrNotSent to an error, and leaves its text as it is.
func NotSent(err error) error { return notSent{err} }

// None sends the request as it is.
type None struct{}

// Send implements Method.
func (None) Send(ctx context.Context, request web.Request, outside Outside) (web.Reply, []string, error) {
	reply, err := request.Send(ctx, outside.Dial)
	return reply, nil, err
}

// Fixed is an Authorization header that never changes.
type Fixed struct{ Scheme, Credentials string }

// Basic logs in with a name and a password.
func Basic(username, password string) Fixed {
	return Fixed{"Basic", base64.StdEncoding.EncodeToString([]byte(username + ":" + password))}
}

// Send implements Method.
func (f Fixed) Send(ctx context.Context, request web.Request, outside Outside) (web.Reply, []string, error) {
	request.Header = request.Header.Clone()
	request.Header.Set("Authorization", f.Scheme+" "+f.Credentials)
	reply, err := request.Send(ctx, outside.Dial)
	return reply, []string{f.Credentials}, err
}

// OCI signs for Oracle Cloud.
type OCI struct{ Auth oci.Auth }

// Send implements Method.
func (o OCI) Send(ctx context.Context, request web.Request, outside Outside) (web.Reply, []string, error) {
	return o.Auth.Send(ctx, request, outside.Dial, outside.Cache)
}

// ServiceAccount sends a token of the workflow's account.
type ServiceAccount struct {
	Account  step.Account `json:"-"`
	Audience string
}

// Send implements Method.
func (s ServiceAccount) Send(ctx context.Context, request web.Request, outside Outside) (web.Reply, []string, error) {
	token, err := s.Account.Token(ctx, s.Audience)
	if err != nil {
		return web.Reply{}, nil, NotSent(err)
	}
	reply, credentials, err := Fixed{"Bearer", token}.Send(ctx, request, outside)
	if reply.Status == http.StatusUnauthorized {
		s.Account.Refused(s.Audience, token)
	}
	return reply, credentials, err
}
