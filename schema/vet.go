package schema

// report adds what kubectl would refuse or misread in the node itself.
func (d decoder) report(n *Node) {
	d.problems.found = append(append(d.problems.found, n.faults...), n.traps...)
}

// vet reports a node, and makes a misread scalar Invalid so that nothing more is said about it.
func (d decoder) vet(n *Node) {
	d.report(n)
	if len(n.traps) > 0 && (n.Kind == Scalar || n.Kind == Null) {
		n.Kind = Invalid
	}
}

// vetValue vets all of a value, where a null would be lost too.
func (d decoder) vetValue(n *Node) {
	if n.Kind == Null && len(n.traps) == 0 {
		if n.written == "" {
			n.trap(n.Span(), "this value is empty, and kubectl would drop it").Hint = `check the indentation, or write "", {}, [] or ${{ null }}`
		} else {
			n.trap(n.Span(), "kubectl drops a bare null").Hint = "write ${{ null }}, or leave it out"
		}
	}
	d.vet(n)
	for _, item := range n.Items {
		d.vetValue(item)
	}
	for _, entry := range n.Entries {
		if d.report(entry.Key); entry.Key.Kind != Invalid {
			d.vetValue(entry.Value)
		}
	}
}
