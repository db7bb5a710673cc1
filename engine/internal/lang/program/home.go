package program

// Home returns the namespaces that the workflow is confined to: those of its watches, and its own. What it applies
// there is watched there alone. Home is nil if a watch covers all namespaces.
func (p *Program) Home() []string {
	home := []string{p.Namespace}
	for _, watch := range p.Watches {
		if watch.Namespace == "" {
			return nil
		}
		home = append(home, watch.Namespace)
	}
	return home
}
