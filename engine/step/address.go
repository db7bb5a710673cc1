package step

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

// An Address picks objects. Embed it in a step to give it the usual inputs. The zero Address means self.
type Address struct {
	APIVersion    string     `json:"apiVersion" nonempty:"true" doc:"Group and version of the kind, such as apps/v1."`
	Kind          string     `json:"kind" nonempty:"true" doc:"Kind of the objects. With no address at all, the step means self."`
	Namespace     string     `json:"namespace" nonempty:"true" doc:"Namespace to look in. The default is that of self."`
	AllNamespaces bool       `json:"allNamespaces" doc:"Look in every namespace."`
	Name          string     `json:"name" nonempty:"true" doc:"Name of one object."`
	Selector      Selector   `json:"selector" doc:"Labels to match: kubectl's string form, or a LabelSelector."`
	Where         Lazy[bool] `json:"where" vars:"object" doc:"A condition that each object must meet."`
}

// IsSelf reports whether the address means the subject.
func (a Address) IsSelf() bool { return a.Kind == "" }

// IsSingle reports whether the address can match no more than one object.
func (a Address) IsSingle() bool { return a.IsSelf() || a.Name != "" && !a.AllNamespaces }

// Validate refuses an address that is incomplete or contradicts itself.
func (a Address) Validate() error {
	switch {
	case a.Kind != "" && a.APIVersion == "":
		return errors.New("kind needs an apiVersion")
	case a.Kind == "" && (a.APIVersion != "" || a.Namespace != "" || a.AllNamespaces || a.Name != "" || a.Selector.Given() || a.Where.Given()):
		return errors.New("an address needs apiVersion and kind; leave out all of it to mean self")
	case a.Namespace != "" && a.AllNamespaces:
		return errors.New("give namespace or allNamespaces, not both")
	}
	return nil
}

// String describes the address for a message, as in `Pod with app=web in namespace shop`.
func (a Address) String() string {
	if a.IsSelf() {
		return "self"
	}
	text := a.Kind
	if a.Name != "" {
		text += " " + a.Name
	}
	if a.Selector.Given() && a.Selector.parsed.String() != "" {
		text += " with " + a.Selector.parsed.String()
	}
	if a.Namespace != "" {
		text += " in namespace " + a.Namespace
	}
	return text
}

// A Target is an Address for a step that writes. It does not pick every object by accident.
type Target struct {
	Address
	All bool `json:"all" doc:"Act on every object of the kind. An empty selector is refused without it."`
}

// Validate also refuses an address that would match everything, unless it says all.
func (t Target) Validate() error {
	if err := t.Address.Validate(); err != nil {
		return err
	}
	switch {
	case t.IsSelf() && t.All:
		return errors.New("all needs apiVersion and kind")
	case t.IsSelf() || t.All:
		return nil
	case t.Selector.Given() && t.Selector.parsed.Empty():
		return fmt.Errorf("the selector is empty and would match every %s; say all: true if that is meant", t.Kind)
	case t.Name == "" && !t.Selector.Given() && !t.Where.Given():
		return fmt.Errorf("give name, selector or where, or say all: true to mean every %s", t.Kind)
	}
	return nil
}

// A Selector is a label selector as an input. One that is null selects nothing.
type Selector struct{ parsed labels.Selector }

// Given reports whether the workflow set this input.
func (s Selector) Given() bool { return s.parsed != nil }

// UnmarshalJSON takes kubectl's string form or a LabelSelector.
func (s *Selector) UnmarshalJSON(data []byte) error {
	written, err := value.FromJSON(string(data))
	if err != nil {
		return err
	}
	s.parsed, err = object.Selector(written)
	return err
}
