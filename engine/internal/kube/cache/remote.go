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
	if r.others[other] == nil {
		if r.others == nil {
			r.others = map[*Cache]*Reader{}
		}
		r.others[other] = other.NewReader(r.wake)
	}
	r.others[other].renewed = true
	return r.others[other]
}

// Elsewhere is like In, for the cache of another cluster. Readers with the same credentials share its watches. The name
// is for the log.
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
	reader := r.In(shared.cache)
	if reader.credentials == "" {
		reader.credentials = credentials
		shared.readers++
	}
	return reader, nil
}

// Cache returns the cache that the reader reads from.
func (r *Reader) Cache() *Cache { return r.cache }

func (r *Reader) commitOthers() {
	for other, reader := range r.others {
		if reader.renewed {
			reader.renewed = false
			reader.Commit()
			continue
		}
		reader.Close()
		delete(r.others, other)
		r.cache.leaveRemote(reader.credentials)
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
