package plugin

import (
	"context"
	"time"
)

// Connector is the part of a Host by which a step logs in to an outside service.
type Connector interface {
	// Connection fills the struct that into points to from an entry of the workflow's connections.
	Connection(name string, into any) (found bool, err error)
	Secret(ctx context.Context, namespace, name string) (map[string]string, error)
	Account() (TokenSource, error)
	Cache() Cache
}

// A TokenSource makes a new token of the workflow's ServiceAccount.
type TokenSource = func(ctx context.Context, audience string) (token string, lifetime time.Duration, err error)

// Cache is step.Cache.
type Cache interface {
	Fetch(ctx context.Context, key string, fetch func(context.Context) (string, time.Duration, error)) (string, error)
	Get(key string) (text string, left time.Duration)
	Put(key, text string, lifetime time.Duration)
	Forget(key, text string)
	Now() time.Time
}

type proxiedKey struct{}

// WithProxied says that what is dialled is a proxy, which will be asked to reach an address.
func WithProxied(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, proxiedKey{}, address)
}

// Proxied is the inverse of WithProxied.
func Proxied(ctx context.Context) (address string, isProxy bool) {
	address, isProxy = ctx.Value(proxiedKey{}).(string)
	return address, isProxy
}
