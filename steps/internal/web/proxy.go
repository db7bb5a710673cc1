package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// CheckProxy refuses a URL that is not a proxy's. It takes an empty one, and quotes none, since it may hold a login.
func CheckProxy(text string) error {
	proxy, err := url.Parse(strings.TrimSpace(text))
	if text != "" && (err != nil || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) || proxy.Hostname() == "") {
		return errors.New("proxy must be a valid URL that begins with http://, https:// or socks5:// and a host")
	}
	return nil
}

// askedOfProxy returns the HOST:PORT that a proxy will reach for a request. Without TLS there is no tunnel, and the
// proxy goes by the Host header.
func askedOfProxy(request *http.Request) string {
	target := *request.URL
	if target.Scheme == "http" {
		target.Host = cmp.Or(request.Host, target.Host)
	}
	to := origin(&target)
	return net.JoinHostPort(to[1], to[2])
}

// via sends all requests through a proxy. One that speaks TLS is known by its host, and by the system's CAs or ca.
func (t *Transport) via(proxy *url.URL, ca string) error {
	t.proxied, t.own.Proxy, t.others.Proxy = true, http.ProxyURL(proxy), http.ProxyURL(proxy)
	if proxy.Scheme != "https" {
		return nil
	}
	roots, err := systemCAsAnd(ca)
	if err != nil {
		return err
	}
	dial := t.own.DialContext
	// Without this, the proxy would be held to the server's name and fingerprints, and be shown the client certificate.
	t.own.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		connection, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return tls.Client(connection, &tls.Config{ServerName: proxy.Hostname(), RootCAs: roots}), nil
	}
	t.others.DialTLSContext = t.own.DialTLSContext
	return nil
}
