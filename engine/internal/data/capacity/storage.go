package capacity

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"
)

// suspicion is how long a tenant that did not fit has a smaller claim on the others. Without it, two that do not fit
// together would evict each other in turn, since each is small when it begins to load.
const suspicion = 10 * time.Minute

// ErrNoRoom is in the error of a Holding that does not fit.
var ErrNoRoom = errors.New("flowd has no room for it")

// The storage is the memory that lasts between visits. When it is full, a tenant that is within an equal share gets
// room at the cost of the one that has most. Any other is refused.
type storage struct {
	size int64

	mu      sync.Mutex
	taken   int64
	tenants map[string]*holder
	// holding counts the tenants that hold something.
	holding  int
	arrivals uint64
	// spare are the holdings that give way to any other, and count for no tenant.
	spare map[*Holding]struct{}
	// freed, if it is not nil, is closed when a tenant next gives something back.
	freed chan struct{}
}

func newStorage(size int64) storage {
	return storage{size: size, tenants: map[string]*holder{}, spare: map[*Holding]struct{}{}}
}

type holder struct {
	// reserved is the part of taken that cannot be evicted.
	taken, reserved int64
	holdings        map[*Holding]struct{}
	// enlarged counts its reservations that have been through Enlarge.
	enlarged int
	// waiting counts those who wait for a reservation. The first of them has put a token in line.
	waiting int
	line    chan struct{}
	// overflowed is when it was last refused or evicted.
	overflowed time.Time
}

func (h *holder) suspect() bool { return time.Since(h.overflowed) < suspicion }

// A Holding is the memory of one lasting thing. It is safe for concurrent use. A nil one has no limits.
type Holding struct {
	storage         *storage
	tenant          string
	evict           func(error)
	spare, reserved bool

	// The storage's lock guards these.
	enlarged bool
	bytes    int64
	evicted  error
	// arrival orders the holdings by when they were first filled.
	arrival uint64
}

// Hold begins an empty holding. If it has to make room for others, evict is called once, on a goroutine of its own, and
// must see to it that the memory is freed. The holding then stays empty.
func (s Share) Hold(evict func(cause error)) *Holding {
	if s.pool == nil {
		return nil
	}
	return &Holding{storage: &s.pool.storage, tenant: s.user.tenant, evict: evict}
}

// HoldSpare is like Hold, for what only saves time. It gets room that nobody needs, and is the first to be evicted.
func (s Share) HoldSpare(evict func(cause error)) *Holding {
	h := s.Hold(evict)
	if h != nil {
		h.spare = true
	}
	return h
}

// HoldEntry is like Hold, for knowing of a workflow at all. Entries have a part of their own, so that a tenant with no
// other room can still be told so.
func (s Share) HoldEntry(evict func(cause error)) *Holding {
	h := s.Hold(evict)
	if h != nil {
		h.storage = &s.pool.entries
	}
	return h
}

// Room is the most that all holdings may have together.
func (s Share) Room() int64 {
	if s.pool == nil {
		return math.MaxInt64
	}
	return s.pool.storage.size
}

// Resize changes how much is held, unless that is more and does not fit. Zero frees the holding.
func (h *Holding) Resize(bytes int64) error {
	if h == nil {
		return nil
	}
	s := h.storage
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.evicted != nil || bytes == h.bytes {
		return h.evicted
	}
	if h.spare {
		return s.resizeSpare(h, bytes)
	}
	if owner := s.holderOf(h.tenant); bytes > h.bytes && !s.makeRoom(h, bytes-h.bytes) && !h.reserved {
		owner.overflowed = time.Now()
		return s.noRoom(h.tenant)
	}
	s.set(h, bytes)
	return nil
}

// End frees a holding from Hold for good, so that a Resize which is under way elsewhere cannot fill it again.
func (h *Holding) End() {
	if h == nil {
		return
	}
	s := h.storage
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.bytes > 0 {
		s.set(h, 0)
	}
	h.evicted = cmp.Or(h.evicted, ErrNoRoom)
}

func (s *storage) holderOf(tenant string) *holder {
	if s.tenants[tenant] == nil {
		s.forgetIdle()
		s.tenants[tenant] = &holder{holdings: map[*Holding]struct{}{}, line: make(chan struct{}, 1)}
	}
	return s.tenants[tenant]
}

func (s *storage) resizeSpare(h *Holding, bytes int64) error {
	if bytes > h.bytes && s.taken+bytes-h.bytes > s.size {
		return ErrNoRoom
	}
	s.taken, h.bytes = s.taken+bytes-h.bytes, bytes
	if s.spare[h] = struct{}{}; bytes == 0 {
		delete(s.spare, h)
	}
	return nil
}

// noRoom has no figure that varies, so that a repeated refusal is not news.
func (s *storage) noRoom(tenant string) error {
	return fmt.Errorf("%w: all tenants share %s for what they watch, load and are answered, and %s needs more than is left for it",
		ErrNoRoom, mebibytes(s.size), tenant)
}

func (s *storage) set(h *Holding, bytes int64) {
	owner := s.tenants[h.tenant]
	if len(owner.holdings) == 0 {
		s.holding++
	}
	if h.arrival == 0 {
		s.arrivals++
		h.arrival = s.arrivals
	}
	if h.reserved {
		owner.reserved += bytes - h.bytes
	}
	if bytes == 0 && h.enlarged {
		h.enlarged = false
		owner.enlarged--
	}
	if bytes < h.bytes && s.freed != nil {
		close(s.freed)
		s.freed = nil
	}
	s.taken, owner.taken, h.bytes = s.taken+bytes-h.bytes, owner.taken+bytes-h.bytes, bytes
	if owner.holdings[h] = struct{}{}; bytes == 0 {
		delete(owner.holdings, h)
	}
	if len(owner.holdings) == 0 {
		s.holding--
	}
}

func (s *storage) forgetIdle() {
	for name, tenant := range s.tenants {
		if tenant.taken == 0 && tenant.waiting == 0 && !tenant.suspect() {
			delete(s.tenants, name)
		}
	}
}

func (s *storage) makeRoom(h *Holding, more int64) bool {
	owner, limit := s.tenants[h.tenant], s.size
	tenants := int64(s.holding)
	if owner.taken == 0 {
		tenants++
	}
	due := s.size / tenants
	if owner.suspect() {
		due /= 4
	}
	entitled := owner.taken+more <= due
	if owner.suspect() && !entitled {
		// Its attempts to load must not leave the others without room to grow.
		limit -= s.size / 8
	}
	for spare := range s.spare {
		if s.taken+more <= limit {
			break
		}
		_ = s.resizeSpare(spare, 0) // Less always fits.
		spare.evicted = ErrNoRoom
		go spare.evict(ErrNoRoom)
	}
	for s.taken+more > limit {
		greediest := owner
		for _, other := range s.tenants {
			if other.taken > max(greediest.taken, other.reserved, s.size/tenants) {
				greediest = other
			}
		}
		if !entitled || greediest == owner {
			return false
		}
		s.evictLargest(greediest)
	}
	return true
}

// evictLargest takes the youngest among equals.
func (s *storage) evictLargest(of *holder) {
	var largest *Holding
	for h := range of.holdings {
		if !h.reserved && (largest == nil || cmp.Or(cmp.Compare(h.bytes, largest.bytes), cmp.Compare(h.arrival, largest.arrival)) > 0) {
			largest = h
		}
	}
	s.set(largest, 0)
	of.overflowed, largest.evicted = time.Now(), s.noRoom(largest.tenant)
	go largest.evict(largest.evicted)
}
