package program

import "sync"

// A Slot holds something of a later layer's for as long as a program lasts.
type Slot struct {
	once sync.Once
	held any
}

// Get returns what it holds, which the first call makes.
func (s *Slot) Get(makeIt func() any) any {
	s.once.Do(func() { s.held = makeIt() })
	return s.held
}
