package slowcall

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	cacheBytes = 1 << 20
	// entryBytes is about what an entry takes besides its text.
	entryBytes = 128
	// longestMargin is the most by which a fetched text is dropped early. A short-lived one loses a tenth.
	longestMargin = time.Minute
)

// A Cache implements plugin.Cache for one workflow. It is safe for concurrent use.
type Cache struct {
	now func() time.Time

	mu      sync.Mutex
	entries map[digest]entry
	bytes   int
	// fetching has a channel for each fetch in progress, which is closed when it ends.
	fetching map[digest]chan struct{}
}

// A digest stands for a key, which may be long and hold a password.
type digest = [sha256.Size]byte

type entry struct {
	text    string
	expires time.Time
}

func NewCache(now func() time.Time) *Cache {
	return &Cache{now: now, entries: map[digest]entry{}, fetching: map[digest]chan struct{}{}}
}

func (c *Cache) Now() time.Time { return c.now() }

type fetchKey struct{}

func (c *Cache) Fetch(ctx context.Context, key string, fetch func(context.Context) (string, time.Duration, error)) (string, error) {
	done, err := c.takeTurn(ctx, sha256.Sum256([]byte(key)))
	if err != nil {
		return "", err
	}
	defer done()
	if text, left := c.Get(key); left > 0 {
		return text, nil
	}
	began := c.now()
	text, lifetime, err := fetch(context.WithValue(ctx, fetchKey{}, true))
	if err == nil {
		c.put(key, entry{text, began.Add(lifetime - min(lifetime/10, longestMargin))})
	}
	return text, err
}

// takeTurn waits until nobody else is fetching a key.
func (c *Cache) takeTurn(ctx context.Context, key digest) (done func(), err error) {
	ended := make(chan struct{})
	for {
		c.mu.Lock()
		earlier := c.fetching[key]
		if earlier == nil {
			c.fetching[key] = ended
			c.mu.Unlock()
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.fetching, key)
				close(ended)
			}, nil
		}
		c.mu.Unlock()
		select {
		case <-earlier:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Cache) Get(key string) (text string, left time.Duration) {
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if found := c.entries[sha256.Sum256([]byte(key))]; found.expires.After(now) {
		return found.text, found.expires.Sub(now)
	}
	return "", 0
}

func (c *Cache) Put(key, text string, lifetime time.Duration) {
	c.put(key, entry{text, c.now().Add(lifetime)})
}

func (c *Cache) put(key string, added entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := sha256.Sum256([]byte(key))
	c.remove(id)
	c.entries[id], c.bytes = added, c.bytes+entryBytes+len(added.text)
	for c.bytes > cacheBytes {
		c.remove(slices.MinFunc(slices.Collect(maps.Keys(c.entries)), func(a, b digest) int {
			return c.entries[a].expires.Compare(c.entries[b].expires)
		}))
	}
}

func (c *Cache) Forget(key, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id := sha256.Sum256([]byte(key)); c.entries[id].text == text {
		c.remove(id)
	}
}

func (c *Cache) remove(id digest) {
	if removed, found := c.entries[id]; found {
		c.bytes -= entryBytes + len(removed.text)
		delete(c.entries, id)
	}
}
