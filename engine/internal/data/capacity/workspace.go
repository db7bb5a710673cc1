package capacity

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// The workspace is the memory of the visits in progress. One that does not fit waits. A visit is ousted, and so begins
// again later, only to make room for someone who has less, or when all are waiting for each other.
type workspace struct {
	size int64

	mu sync.Mutex
	// seats are in the order of their arrival. entitled are those that wait for the memory of visits they have ousted.
	seats, entitled []*seat
	arrivals        uint64
	held            map[user]int64
	// taken is the sum of all that is granted, and leaving the part of it that ousted visits have yet to give back.
	taken, leaving   int64
	tenants, waiting int
}

// A seat is one visit's place in the workspace. It changes only under the lock, during a call by that visit.
type seat struct {
	user    user
	arrival uint64
	granted int64
	// wanted is the total that it is waiting for, and answered is closed when it has that.
	wanted   int64
	answered chan struct{}
	// out is closed when ousted is set.
	ousted atomic.Bool
	out    chan struct{}
}

// largest is the most that large visits have together. The rest is kept for small ones, so that they seldom wait.
func (w *workspace) largest() int64 { return w.size - w.size/8 }

func (w *workspace) isSmall(bytes int64) bool { return bytes <= w.size/64 }

// lacks returns how much more than the workspace has a waiting visit needs, if this much is taken.
func (w *workspace) lacks(s *seat, taken int64) int64 {
	more := s.wanted - s.granted
	switch {
	case !w.isSmall(s.wanted):
		return taken + more - w.largest()
	case w.held[s.user.whole()]+more > w.size/256:
		// The many small visits of busy tenants leave the last part to those who have next to nothing.
		return taken + more - (w.size - w.size/32)
	}
	return taken + more - w.size
}

func (w *workspace) admit(s *seat, u user) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrivals++
	s.user, s.arrival, s.out = u, w.arrivals, make(chan struct{})
	w.seats = append(w.seats, s)
}

// grow reports whether the seat has got this total. It calls pause before it waits.
func (w *workspace) grow(ctx context.Context, s *seat, total int64, pause func()) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.ousted.Load() {
		return false
	}
	answered := make(chan struct{})
	s.wanted, s.answered = total, answered
	w.waiting++
	if !w.answer(s) {
		w.oustGreedier(s)
		w.settle()
		w.mu.Unlock()
		pause()
		select {
		case <-answered:
		case <-s.out:
		case <-ctx.Done():
		}
		w.mu.Lock()
		w.stopWaiting(s)
	}
	return s.granted == total
}

func (w *workspace) stopWaiting(s *seat) {
	if s.wanted > 0 {
		s.wanted = 0
		w.waiting--
	}
}

func (w *workspace) shrink(s *seat, total int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.grant(s, total)
	w.settle()
}

func (w *workspace) leave(s *seat) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.grant(s, 0)
	at, _ := slices.BinarySearchFunc(w.seats, s.arrival, func(s *seat, arrival uint64) int { return cmp.Compare(s.arrival, arrival) })
	w.seats = slices.Delete(w.seats, at, at+1)
	w.settle()
}

func (w *workspace) grant(s *seat, total int64) {
	more, tenant := total-s.granted, s.user.whole()
	if more == 0 {
		return
	}
	if s.granted, w.taken = total, w.taken+more; s.ousted.Load() {
		w.leaving += more
	}
	if w.held[tenant] == 0 {
		w.tenants++
	}
	for _, u := range [...]user{s.user, tenant} {
		if w.held[u] += more; w.held[u] == 0 {
			delete(w.held, u)
		}
	}
	if w.held[tenant] == 0 {
		w.tenants--
	}
}

// settle answers those who wait: first those for whom others were ousted, and then the oldest.
func (w *workspace) settle() {
	w.entitled = slices.DeleteFunc(w.entitled, w.answer)
	var oldest *seat
	for i := 0; i < len(w.seats) && w.waiting > 0; i++ {
		if s := w.seats[i]; !w.answer(s) && oldest == nil {
			oldest = s
		}
	}
	if oldest != nil {
		w.breakDeadlock(oldest)
	}
}

// answer gives a seat what it wants if that fits, and reports whether it wants nothing more.
func (w *workspace) answer(s *seat) bool {
	if s.wanted > 0 && w.taken < w.size && w.lacks(s, w.taken) <= 0 {
		w.grant(s, s.wanted)
		w.stopWaiting(s)
		close(s.answered)
	}
	return s.wanted == 0
}

// oustGreedier makes room for a tenant that is within an equal share, at the cost of those with more. Within a tenant
// it does so for a small visit, at the cost of workflows with more.
func (w *workspace) oustGreedier(s *seat) {
	tenant, more := s.user.whole(), s.wanted-s.granted
	modest := w.held[tenant]+more <= w.size/int64(w.tenants+1)
	if !modest && !w.isSmall(w.held[s.user]+more) {
		return
	}
	// The oldest large visit is left alone, or large ones could oust each other for ever.
	spared := slices.IndexFunc(w.seats, func(other *seat) bool { return !w.isSmall(max(other.granted, other.wanted)) })
	var victims []*seat
	for i, other := range w.seats {
		if other.granted > 0 && i != spared && !other.ousted.Load() && (modest && w.held[other.user.whole()] > w.held[tenant]+more ||
			other.user.whole() == tenant && w.held[other.user] > w.held[s.user]+more) {
			victims = append(victims, other)
		}
	}
	if len(victims) > 0 {
		w.entitled = append(w.entitled, s)
	}
	// One that waits gives its memory back at once. Of the others the largest go first, and of those the youngest.
	slices.SortFunc(victims, func(a, b *seat) int {
		return cmp.Or(cmp.Compare(min(b.wanted, 1), min(a.wanted, 1)), cmp.Compare(b.granted, a.granted), cmp.Compare(b.arrival, a.arrival))
	})
	for _, victim := range victims {
		if w.lacks(s, w.taken-w.leaving) <= 0 {
			return
		}
		w.oust(victim)
	}
}

// breakDeadlock ousts the youngest of those who wait, if the oldest of them would not fit even after all others end.
func (w *workspace) breakDeadlock(oldest *seat) {
	var stuck int64
	for _, s := range w.seats {
		if s.wanted > 0 {
			stuck += s.granted
		}
	}
	for _, s := range slices.Backward(w.seats) {
		if s.wanted > 0 && s.granted > 0 && s != oldest && w.lacks(oldest, stuck) > 0 {
			stuck -= s.granted
			w.oust(s)
		}
	}
}

func (w *workspace) oust(s *seat) {
	w.stopWaiting(s)
	w.leaving += s.granted
	s.ousted.Store(true)
	close(s.out)
}
