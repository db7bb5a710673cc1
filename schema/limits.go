package schema

import "flowd.dev/flowd/internal/bounded"

const (
	maxDepth = 200
	// maxTrail bounds the keys that lead to a value, which each value's path repeats.
	maxTrail = 2048
	// maxResourceValues is checked before a resource's values get their paths. The compiler's own limit is lower.
	maxResourceValues = 200_000
)

// tooDeep finds the first value that lies too far down. Through an alias that may be further than it was written.
func tooDeep(n *Node, depth, trail int) *Diagnostic {
	switch {
	case depth > maxDepth:
		return n.Span().diagnostic("values are nested more than %d levels deep", maxDepth)
	case trail > maxTrail:
		return n.Span().diagnostic("the keys that lead to this value are longer than %d bytes in all", maxTrail)
	}
	for _, item := range n.Items {
		if found := tooDeep(item, depth+1, trail); found != nil {
			return found
		}
	}
	for _, entry := range n.Entries {
		if found := tooDeep(entry.Value, depth+1, trail+len(entry.Key.written)); found != nil {
			return found
		}
	}
	return nil
}

func countValues(n *Node) (values int) {
	n.walk(func(n *Node) { values += bounded.Values(n.written) })
	return values
}
