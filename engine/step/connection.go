package step

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"flowd.dev/flowd/engine/internal/data/plugin"
)

// Connection is an input that names an entry of the workflow's `connections`. The engine checks that entry and fills
// Settings from it, as it would a step from its `with`. T is a struct, and may be a [Validator] and a [Needer].
// Name is empty if the input was not given.
type Connection[T any] struct {
	Name     string `json:"name"`
	Settings T      `json:"settings"`
}

// CurrentConnection returns a connection as the workflow has it now, and reports false if it has none of that name and
// type. It is for a step that has stored one, whose credentials may have moved since.
func CurrentConnection[T any](c *Call, name string) (Connection[T], bool, error) {
	current := Connection[T]{Name: name}
	found, err := c.host().Connection(name, &current.Settings)
	return current, found, err
}

// Secret returns the decoded values of a Secret in flowd's own cluster, whichever the step acts on. An empty namespace
// means the workflow's. The step waits until the Secret exists, and runs again when it changes.
func (c *Call) Secret(ctx context.Context, namespace, name string) (map[string]string, error) {
	return c.host().Secret(ctx, namespace, name)
}

// An Account is the ServiceAccount that a workflow acts as.
type Account struct {
	token plugin.TokenSource
	cache Cache
}

// Account fails if the workflow acts as flowd itself. The result may be used in [Work.Do].
func (c *Call) Account() (Account, error) {
	token, err := c.host().Account()
	return Account{token, c.Cache()}, err
}

// Token returns a token of the account for an audience, and reuses it until shortly before it expires.
// The step must declare it with [Needs.Token], and should [Call.Hide] it.
func (a Account) Token(ctx context.Context, audience string) (string, error) {
	return a.cache.Fetch(ctx, accountToken{audience}, func(ctx context.Context) (string, time.Duration, error) {
		return a.token(ctx, audience)
	})
}

// Refused has the next call of Token get a new one, if the token that is being reused is this.
func (a Account) Refused(audience, token string) { a.cache.Forget(accountToken{audience}, token) }

type accountToken struct{ Audience string }

// A Cache holds short texts, such as tokens, for all the calls of a workflow until it is edited or restarted. It keeps
// 1 MiB, and then drops those that expire first. A key is anything that marshals to JSON, and its type is part of it.
type Cache struct{ cache plugin.Cache }

// Cache returns the workflow's. It may be used in [Work.Do].
func (c *Call) Cache() Cache { return Cache{c.host().Cache()} }

// Fetch returns the text under a key, or else calls fetch, which says how long the text is valid. Of several callers
// only one fetches at a time. The text is dropped a little early, so that it does not expire on its way to a server.
func (c Cache) Fetch(ctx context.Context, key any, fetch func(context.Context) (string, time.Duration, error)) (string, error) {
	return c.cache.Fetch(ctx, cacheKey(key), fetch)
}

// Get returns the text under a key and how long it has left on the engine's clock, which is 0 if there is none.
func (c Cache) Get(key any) (text string, left time.Duration) { return c.cache.Get(cacheKey(key)) }

// Put keeps a text for exactly that long.
func (c Cache) Put(key any, text string, lifetime time.Duration) {
	c.cache.Put(cacheKey(key), text, lifetime)
}

// Forget drops the text under a key, unless another has taken its place.
func (c Cache) Forget(key any, text string) { c.cache.Forget(cacheKey(key), text) }

// Now reads the clock by which texts expire, which is the engine's.
func (c Cache) Now() time.Time { return c.cache.Now() }

func cacheKey(key any) string {
	text, err := json.Marshal(key)
	if err != nil {
		panic(fmt.Sprintf("a key of the cache must marshal to JSON: %v", err))
	}
	return fmt.Sprintf("%T %s", key, text)
}

// Proxied returns the context in which to dial a proxy that will be asked to reach a HOST:PORT. A [Dialer] that allows
// only some hosts then judges both.
func Proxied(ctx context.Context, address string) context.Context {
	return plugin.WithProxied(ctx, address)
}
