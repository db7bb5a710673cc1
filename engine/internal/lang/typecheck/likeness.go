package typecheck

import "flowd.dev/flowd/internal/spelling"

// A likeness says how two names differ.
type likeness int

const (
	unlike likeness = iota
	// akin names are some edits apart, as minReplicas and maxReplicas are.
	akin
	// variants are one edit apart, of a kind that real names often are: port and ports, ipv4 and ipv6, uid and gid.
	variant
	// slip is any other single edit.
	slip
)

func compare(a, b string) likeness {
	switch found, mayBeMeant := spelling.OneEdit(a, b); {
	case !found:
		return unlike
	case mayBeMeant:
		return variant
	}
	return slip
}

// longestName bounds the names that are compared.
const longestName = 100

// nearest returns the one of some names that was likely meant, and how the two differ.
func (c *Checker) nearest(name string, names []string) (string, likeness) {
	if len(name) > longestName || !c.spend(2*len(name)*len(names)) {
		return "", unlike
	}
	if near := spelling.Nearest(name, names); near != "" {
		return near, max(akin, compare(name, near))
	}
	return "", unlike
}
