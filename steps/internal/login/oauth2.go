package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"flowd.dev/flowd/steps/internal/web"
)

// unstatedLifetime is how long a token is reused if its server does not say.
const unstatedLifetime = time.Hour

// OAuth2 gets a token with client credentials.
type OAuth2 struct {
	TokenURL, ClientID, ClientSecret string
	Scopes                           []string
	Params                           map[string]string
}

// oauth2Token is the key of a token in the cache. A server may bind the token to a client certificate.
type oauth2Token struct {
	OAuth2
	Certificate web.Certificate
}

// Send implements Method. If the server refuses a token that was reused, it gets a new one and asks once more.
func (o OAuth2) Send(ctx context.Context, request web.Request, outside Outside) (reply web.Reply, credentials []string, err error) {
	key := oauth2Token{o, request.Certificate}
	issuer := &issuer{like: request, outside: outside, key: key}
	for range 2 {
		isNew := false
		token, err := outside.Cache.Fetch(ctx, key, func(ctx context.Context) (string, time.Duration, error) {
			isNew = true
			return o.fetch(ctx, issuer)
		})
		if credentials = append(credentials, issuer.credentials...); err != nil {
			return web.Reply{}, credentials, NotSent(fmt.Errorf("get an OAuth 2 token: %w", web.Cause(err, request.Limit)))
		}
		credentials = append(credentials, token)
		if reply, _, err = (Fixed{"Bearer", token}).Send(ctx, request, outside); err != nil || reply.Status != http.StatusUnauthorized {
			return reply, credentials, err
		}
		if outside.Cache.Forget(key, token); isNew {
			break
		}
	}
	return reply, credentials, nil
}

func (o OAuth2) fetch(ctx context.Context, issuer *issuer) (string, time.Duration, error) {
	config := clientcredentials.Config{
		TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: o.Scopes, EndpointParams: url.Values{},
	}
	for name, text := range o.Params {
		config.EndpointParams.Set(name, text)
	}
	// The library sends the secret in this form too, and a server may quote it.
	issuer.credentials = append(issuer.credentials, url.QueryEscape(o.ClientSecret))
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, issuer.client()))
	if _, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		err = errors.New(issuer.last.Describe())
	}
	switch {
	case err != nil:
		return "", 0, err
	case token.Type() != "Bearer":
		return "", 0, fmt.Errorf("the token is of type %q, and only Bearer is supported", token.Type())
	case token.Expiry.IsZero():
		return token.AccessToken, unstatedLifetime, nil
	}
	return token.AccessToken, time.Until(token.Expiry), nil //nolint:forbidigo // The library has added the lifetime to the real time.
}
