package capacity

import (
	"context"
	"time"
)

// A reservation is a Holding that is never evicted, and never refused once it is granted. It is for what must not be
// lost, and so is asked for beforehand.

// lookAgain is for room that comes with no sign, as when a tenant is no longer suspect.
const lookAgain = time.Minute

// Trusted returns the share for a workflow whose author sizes the process. It reserves no room for replies.
func (s Share) Trusted() Share {
	s.user.trusted = true
	return s
}

// Reservation is how much to reserve for a request and its largest reply. It fails if that could never be granted.
func (s Share) Reservation(request, reply int64) (int64, error) {
	if s.pool == nil || s.user.trusted {
		return request, nil
	}
	// A flowd with little memory must still be able to send a request.
	storage := &s.pool.storage
	bytes := request + min(reply, storage.size/4)
	if bytes > storage.size/2 {
		return 0, storage.noRoom(s.user.tenant)
	}
	return bytes, nil
}

// TryReserve grants a reservation if it fits now, and the tenant waits for no other.
func (s Share) TryReserve(bytes int64) (_ *Holding, granted bool) {
	if s.pool == nil {
		return nil, true
	}
	storage := &s.pool.storage
	storage.mu.Lock()
	defer storage.mu.Unlock()
	if storage.holderOf(s.user.tenant).waiting > 0 {
		return nil, false
	}
	h := storage.reserve(s.user.tenant, bytes)
	return h, h != nil
}

// Reserve waits for a reservation, behind the tenant's earlier ones. Its error is that of ctx.
func (s Share) Reserve(ctx context.Context, bytes int64) (*Holding, error) {
	if s.pool == nil {
		return nil, nil
	}
	storage := &s.pool.storage
	storage.mu.Lock()
	owner := storage.holderOf(s.user.tenant)
	owner.waiting++
	storage.mu.Unlock()
	defer func() {
		storage.mu.Lock()
		defer storage.mu.Unlock()
		owner.waiting--
	}()
	select {
	case owner.line <- struct{}{}:
		defer func() { <-owner.line }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		storage.mu.Lock()
		h := storage.reserve(s.user.tenant, bytes)
		if storage.freed == nil {
			storage.freed = make(chan struct{})
		}
		freed := storage.freed
		storage.mu.Unlock()
		if h != nil {
			return h, nil
		}
		select {
		case <-freed:
		case <-time.After(lookAgain):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// reserve returns nil if there is no room. A tenant's first reservation may evict, like any holding. With further ones
// it takes at most half of what is free, since nobody can take them back however long its requests hang.
func (s *storage) reserve(tenant string, bytes int64) *Holding {
	h, owner := &Holding{storage: s, tenant: tenant, reserved: true}, s.holderOf(tenant)
	if owner.reserved >= bytes {
		free := s.size - s.taken - bytes
		for spare := range s.spare {
			free += spare.bytes
		}
		if owner.reserved+bytes > free {
			return nil
		}
	}
	if !s.makeRoom(h, bytes) {
		return nil
	}
	s.set(h, bytes)
	return h
}
