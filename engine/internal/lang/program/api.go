package program

import (
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/template"
)

// An API is a kind of the workflow's own.
type API struct {
	kinds.ID
	CRD    map[string]any
	Status Status
}

// Is reports whether an apiVersion and kind are the API's. It may be nil.
func (a *API) Is(apiVersion, kind string) bool {
	return a != nil && a.ID == kinds.ID{APIVersion: apiVersion, Kind: kind}
}

// Makes reports whether one of the program's CRDs is the API's, which may be nil.
func (a *API) Makes(crd map[string]any) bool {
	return a != nil && kinds.ReadCRD(crd).GroupKind == a.GroupVersionKind().GroupKind()
}

// IsWatchedBy reports whether a watch makes subjects of the API's objects.
func (a *API) IsWatchedBy(w Watch) bool { return !w.Coalesce && a.Is(w.APIVersion, w.Kind) }

// Status is the fields that the engine sets when the steps of a reconcile have stopped.
type Status []*StatusField

// A StatusField has a value, which sees what a step after the last would.
type StatusField struct {
	// Path begins below status.
	Path  []string
	Value *template.Template
	// Sources are the steps whose results it reads. It is left as it is unless they have finished.
	Sources     []*Step
	ReadsErrors bool
	// Schema is nil unless a type was given. Borrows means that a value may have fields which that lacks.
	Schema  map[string]any
	Borrows bool
	// Origin says which parts may come from a Secret.
	Origin *influence.Value
}

// Name is its path from the object's root.
func (f *StatusField) Name() string { return "status." + strings.Join(f.Path, ".") }

// A Reconcile is a Node that holds the steps of a reconcile, and then the Status, which sees their results.
type Reconcile struct{ *Program }

func (r Reconcile) children() []Node {
	if r.API == nil {
		return Steps(r.Steps).children()
	}
	return append(Steps(r.Steps).children(), r.API.Status)
}

func (Status) children() []Node { return nil }
