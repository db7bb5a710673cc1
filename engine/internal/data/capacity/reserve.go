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

// Reservation is how much to reserve for a request and a reply. It fails if that could never be granted.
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
	var h *Holding
	err := storage.await(ctx, func() bool {
		h = storage.reserve(s.user.tenant, bytes)
		return h != nil
	})
	return h, err
}

// Enlarge waits until a reservation has this much. A tenant's new reservations cannot keep it waiting, as they leave
// room free, and one of its reservations at a time may use that. The error is that of ctx.
func (h *Holding) Enlarge(ctx context.Context, bytes int64) error {
	if h == nil {
		return nil
	}
	s := h.storage
	return s.await(ctx, func() bool {
		owner, more := s.holderOf(h.tenant), bytes-h.bytes
		if owner.enlarged > 0 && !s.isModest(owner, more) || !s.makeRoom(h, more) {
			return false
		}
		s.set(h, bytes)
		h.enlarged = true
		owner.enlarged++
		return true
	})
}

// await calls granted, under the lock, whenever there may be more room.
func (s *storage) await(ctx context.Context, granted func() bool) error {
	for ctx.Err() == nil {
		s.mu.Lock()
		done := granted()
		if s.freed == nil {
			s.freed = make(chan struct{})
		}
		freed := s.freed
		s.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-freed:
		case <-time.After(lookAgain):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// isModest reports whether a tenant's reservations would take at most half of what is free. Nobody can take them back,
// however long its requests hang.
func (s *storage) isModest(owner *holder, more int64) bool {
	free := s.size - s.taken - more
	for spare := range s.spare {
		free += spare.bytes
	}
	return owner.reserved+more <= free
}

// reserve returns nil if there is no room. A tenant's first reservation may evict, like any holding.
func (s *storage) reserve(tenant string, bytes int64) *Holding {
	h, owner := &Holding{storage: s, tenant: tenant, reserved: true}, s.holderOf(tenant)
	if owner.reserved >= bytes && !s.isModest(owner, bytes) || !s.makeRoom(h, bytes) {
		return nil
	}
	s.set(h, bytes)
	return h
}
