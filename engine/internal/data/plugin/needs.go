package plugin

// An Action is a kind of call that takes rights.
type Action int

// The actions are named after the methods of step.Needs.
const (
	Read Action = iota
	Apply
	Create
	Patch
	Delete
	SetStatus
	Scale
	Emit
)

// A Need is a call that a step may make. Its strings and its Body are values of package partial.
type Need struct {
	Action Action
	// Query has no Kind for self, and no Selector.
	Query
	// Body is the object to apply or create, or the patch.
	Body    Object
	Options ApplyOptions
}

// Needs is what a step.Needs holds.
type Needs struct{ declared *Declared }

// Declared is the calls that a step says it may make, and the outputs that it may give.
type Declared struct {
	Needs   []Need
	Outputs []any
}

// NewNeeds gives a value that converts to *step.Needs.
func NewNeeds(declared *Declared) *Needs { return &Needs{declared} }

// DeclaredIn is the inverse of NewNeeds.
func DeclaredIn(needs *Needs) *Declared { return needs.declared }
