package step

// A Shaped step says where Kubernetes objects are in its input and output, so that `flowd validate` can hold them
// against their schemas. Its objects are those that it applies, or else those at its [Address]. In its [Lazy] inputs
// the variable object must be one of them, and objects the list.
type Shaped interface {
	// Shape is called on the step as New returns it.
	Shape() Shape
}

// A Shape names inputs as `with` does. Any of it may be left out.
type Shape struct {
	// Applies names the inputs that hold an object to apply, or a list of them.
	Applies []string
	// Patch names an input that is merged into its objects, and Status one that is merged into their status.
	Patch, Status string
	Output        Output
	// Keys are all those of an output that is a map of the step's own making.
	Keys []string
}

// An Output says which of its objects a step gives.
type Output int

const (
	// OutputOther is anything else.
	OutputOther Output = iota
	// OutputObject is one of them, or nil.
	OutputObject
	// OutputList is a list of them.
	OutputList
	// OutputAsNamed is one object if the input holds or names just one, and otherwise a list.
	OutputAsNamed
)
