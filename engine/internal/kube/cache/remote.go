package cache

import "flowd.dev/flowd/engine/internal/kube"

// A remote is the cache of another cluster. It lasts as long as some reader depends on it.
type remote struct {
	cache   *Cache
	readers int
}

// In returns a reader in another cache that wakes the same subject, and is committed and closed with this one.
func (r *Reader) In(other *Cache) *Reader {
	if other == r.cache {
		return r
	}
	if r.far[other] == nil {
		if r.far == nil {
			r.far = map[*Cache]*Reader{}
		}
		r.far[other] = other.NewReader(r.wake)
	}
	r.far[other].renewed = true
	return r.far[other]
}

// Elsewhere is In for another cluster. Readers that give the same credentials share its watches. The name is for the log.
func (r *Reader) Elsewhere(credentials, name string, connect func() (*kube.Client, error)) (*Reader, error) {
	c := r.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.remotes[credentials] == nil {
		client, err := connect()
		if err != nil {
			return nil, err
		}
		c.remotes[credentials] = &remote{cache: c.For(client)}
		c.remotes[credentials].cache.log = c.log.With("cluster", name)
	}
	shared := c.remotes[credentials]
	far := r.In(shared.cache)
	if far.credentials == "" {
		far.credentials = credentials
		shared.readers++
	}
	return far, nil
}

// Cache is the one that the reader reads from.
func (r *Reader) Cache() *Cache { return r.cache }

func (r *Reader) commitFar() {
	for other, far := range r.far {
		if far.renewed {
			far.renewed = false
			far.Commit()
			continue
		}
		far.Close()
		delete(r.far, other)
		r.cache.leaveRemote(far.credentials)
	}
}

func (c *Cache) leaveRemote(credentials string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if shared := c.remotes[credentials]; shared != nil {
		if shared.readers--; shared.readers == 0 {
			delete(c.remotes, credentials)
		}
	}
}
