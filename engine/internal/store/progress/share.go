package progress

import (
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

// A Share is someone else's object of which the subject has set fields. The server knows which, by the field manager.
type Share struct {
	Cluster    plugin.Remote `json:"cluster,omitzero"`
	APIVersion string        `json:"apiVersion"`
	Object     kube.Key      `json:"object"`
	// Setters are in the order in which they first set fields.
	Setters []Setter `json:"setters"`
	// Former are the values that the fields had before, which they get back.
	Former []Former `json:"former,omitempty"`
}

// Name tells it from the subject's other shares.
func (s *Share) Name() string { return Remote{Cluster: s.Cluster, Object: s.Object}.Name() }

// A Setter is one step, for one item of the loops around it.
type Setter struct {
	Manager string `json:"manager"`
	// Place and Items are digests, and Step is the step's key. See plugin.Setter.
	Place string `json:"place"`
	Items string `json:"items"`
	Step  string `json:"step"`
	// Fired means that it is in a tick or once.
	Fired bool `json:"fired,omitempty"`
}

// A Former is the value that one field had.
type Former struct {
	Path  fieldset.Path `json:"path"`
	Value Value         `json:"value"`
}
