package secret

// Include remembers all that another set does.
func (s *Set) Include(other *Set) {
	for text := range other.seen {
		s.remember(text)
	}
}
