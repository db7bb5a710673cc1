package progress

import (
	"slices"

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
	// Footprint is zero until the fields have been set.
	Footprint Footprint `json:"footprint,omitzero"`
}

// A Footprint is what a setter holds of an object. It stands in for the managedFields that a restore may drop.
type Footprint struct {
	// Subject and Target are the UIDs that they had then, and Given is a digest of the step's fields.
	Subject string  `json:"subject,omitempty"`
	Target  string  `json:"target"`
	Given   string  `json:"given"`
	Prints  []Print `json:"prints,omitempty"`
}

// A Print is the digest of one value.
type Print struct {
	Path   fieldset.Path `json:"path"`
	Digest string        `json:"digest"`
}

func (s Setter) damaged() bool {
	return slices.ContainsFunc(s.Footprint.Prints, func(p Print) bool { return !p.Path.Sound() })
}

// A Former is the value that one field had.
type Former struct {
	Path  fieldset.Path `json:"path"`
	Value Value         `json:"value"`
}
