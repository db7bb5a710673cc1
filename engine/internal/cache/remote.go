package cache

import "flowd.dev/flowd/engine/internal/kube"

// A remote is the cache of another cluster. It lasts as long as some reader depends on it.
type remote struct {
	cache   *Cache
	readers int
}

// Elsewhere returns a reader in another cluster that wakes the same subject, and is committed and closed with this one.
// Readers that give the same credentials share its watches. The name is for the log.
func (r *Reader) Elsewhere(credentials, name string, connect func() (*kube.Client, error)) (*Reader, error) {
	if far := r.far[credentials]; far != nil {
		far.renewed = true
		return far, nil
	}
	c := r.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.remotes[credentials] == nil {
		client, err := connect()
		if err != nil {
			return nil, err
		}
		c.remotes[credentials] = &remote{cache: New(client, c.log.With("cluster", name))}
		c.remotes[credentials].cache.running = c.running
	}
	shared := c.remotes[credentials]
	shared.readers++
	if r.far == nil {
		r.far = map[string]*Reader{}
	}
	r.far[credentials] = &Reader{cache: shared.cache, wake: r.wake, renewed: true}
	return r.far[credentials], nil
}

// Cache is the one that the reader reads from.
func (r *Reader) Cache() *Cache { return r.cache }

func (r *Reader) commitElsewhere() {
	for credentials, far := range r.far {
		if far.renewed {
			far.renewed = false
			far.Commit()
			continue
		}
		far.Close()
		delete(r.far, credentials)
		r.cache.mu.Lock()
		if r.cache.remotes[credentials].readers--; r.cache.remotes[credentials].readers == 0 {
			delete(r.cache.remotes, credentials)
		}
		r.cache.mu.Unlock()
	}
}
