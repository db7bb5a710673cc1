package statesecret

import (
	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
)

// smallProgress is part of what any subject is taken to need, and always stays in memory.
const smallProgress = 1 << 10

// A resting is the large progress of the subjects that no visit has open. It stays in memory while nobody needs the
// room, and else is read again by each visit. The store's lock guards it.
type resting struct {
	share   capacity.Share
	holding *capacity.Holding
	// sizes are by the Secret's name, and bytes is their sum.
	sizes map[string]int64
	bytes int64
}

// Within keeps the store within a share of the memory, until Close. Call it before any other method.
func (s *ProgressStore) Within(share capacity.Share) *ProgressStore {
	s.resting.share = share
	return s
}

// Rest says that a subject's journal is no longer in use.
func (s *ProgressStore) Rest(j *Journal) {
	if j != nil {
		s.rest(j.key)
	}
}

func (s *ProgressStore) rest(key kube.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, size := &s.resting, int64(len(s.held[key.Name].content.data))
	// Without a UID the Secret has been deleted, and this is the only copy.
	if size <= smallProgress || s.held[key.Name].uid == "" {
		return
	}
	if r.sizes == nil {
		r.sizes, r.holding = map[string]int64{}, r.share.HoldSpare(func(error) { s.Close() })
	}
	if total := r.bytes - r.sizes[key.Name] + size; r.holding.Resize(total) == nil {
		r.bytes, r.sizes[key.Name] = total, size
	} else {
		s.spill(key.Name)
	}
}

// wake keeps a subject's progress in memory until it rests again.
func (s *ProgressStore) wake(key kube.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := &s.resting; r.sizes[key.Name] > 0 {
		r.bytes -= r.sizes[key.Name]
		delete(r.sizes, key.Name)
		_ = r.holding.Resize(r.bytes) // Less always fits.
	}
}

func (s *ProgressStore) spill(name string) {
	if held := s.held[name]; held.uid != "" {
		held.content.data, held.unsure = nil, true
		s.held[name] = held
	}
}

// Close frees the memory of all that rests. The store can still be used.
func (s *ProgressStore) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.resting.sizes {
		s.spill(name)
	}
	_ = s.resting.holding.Resize(0)
	s.resting = resting{share: s.resting.share}
}
