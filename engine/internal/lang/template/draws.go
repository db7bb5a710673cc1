package template

import "flowd.dev/flowd/engine/internal/lang/influence"

// Draws are the expressions of a workflow that call randomString. One whose result goes into a Secret makes a password,
// which must be hidden before it gets there. The others make names.
type Draws []*embedded

// add returns the trait of what the expression draws, if it does.
func (d *Draws) add(e *embedded) influence.Traits {
	if _, draws := e.compiled.Changing()["randomString"]; !draws {
		return 0
	}
	*d = append(*d, e)
	return influence.Draw(len(*d) - 1)
}

// Hide makes a secret of each draw in an origin. It changes their templates, and so is part of compiling.
func (d *Draws) Hide(origin *influence.Cause) {
	for i, e := range *d {
		e.drawsSecret = e.drawsSecret || origin.Has(influence.Draw(i))
	}
}
