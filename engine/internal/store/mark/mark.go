// Package mark is the stored form of ownership: the label and annotation on an applied object, and the names
// that derive from a workflow's. Later releases must go on reading all of it.
package mark

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
)

const (
	// Label is what flowd watches by. It proves nothing, since labels get copied.
	Label = "flowd.dev/workflow"
	// Annotation holds the Mark as JSON.
	Annotation = "flowd.dev/owner"
	// BasisAnnotation holds a later Basis than the Mark's, as JSON.
	BasisAnnotation = "flowd.dev/basis"

	// Format is the version of the Mark that this release writes.
	Format = 1

	labelValueLimit = 63
)

// A Workflow is the namespace and name of a workflow.
type Workflow struct{ Namespace, Name string }

func (w Workflow) String() string { return w.Namespace + "/" + w.Name }

func WorkflowOf(p *program.Program) Workflow { return Workflow{p.Namespace, p.Name} }

// ParseWorkflow is the inverse of String.
func ParseWorkflow(text string) Workflow {
	namespace, name, _ := strings.Cut(text, "/")
	return Workflow{namespace, name}
}

// LabelValue returns NAMESPACE.NAME, which is unambiguous because a namespace has no dot.
func (w Workflow) LabelValue() string { return value.Shorten(w.Namespace+"."+w.Name, labelValueLimit) }

// Selector picks the objects that may be the workflow's.
func (w Workflow) Selector() string { return Label + "=" + w.LabelValue() }

// Owns reports whether an object bears the workflow's mark, and has not been released.
func (w Workflow) Owns(o *kube.Object) (Mark, bool) {
	m, ok := Of(o)
	return m, ok && !m.Released && m.Workflow == w.String()
}

// Finalizer returns the name of the finalizer that the engine adds to subjects.
func (w Workflow) Finalizer() string { return "flowd.dev/" + w.LabelValue() }

// Manager is the field manager of all the workflow's writes.
func (w Workflow) Manager() string { return kube.ManagerPrefix + w.LabelValue() }

// A Mark says whose an object is and what was last applied to it.
type Mark struct {
	Format   int    `json:"v"`
	Workflow string `json:"workflow"`
	// Subject is zero for an object of the workflow itself.
	Subject Subject `json:"subject,omitzero"`
	// Object names the marked object, so that a copy of the mark on another proves nothing.
	Object kube.Key `json:"object"`
	// Scope is empty for a reconcile's object. Otherwise it names the once or timer, or is "step", and the object is never pruned.
	Scope string `json:"scope,omitempty"`
	// OwnerRef says that the object was given an owner reference. If that is gone, it was orphaned.
	OwnerRef bool `json:"ownerRef,omitempty"`
	Keep     bool `json:"keep,omitempty"`
	// Released means that flowd has let go: it deletes nothing on this mark, and others may adopt the object.
	Released bool   `json:"released,omitempty"`
	Hash     string `json:"hash"`
	// Order is the ordinal of the step that last wrote the object, and how many objects its run had applied before.
	Order [2]int `json:"order"`
	// Basis is the subject as that run saw it.
	Basis Basis `json:"basis,omitzero"`
	// Elsewhere means that a step with `cluster` applied the object. The first release set Keep on those instead.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Probed means that the object has no owner reference, and its subject was given an orphan probe if that was allowed.
	Probed bool `json:"probed,omitempty"`
	// Unseen means that the object was released while flowd had not seen its subject leave, and that had no stamp. Any
	// subject of the same name may then be a restored copy.
	Unseen bool `json:"unseen,omitempty"`
}

// A Basis is a subject's generation and the shape of its spec. It is zero for a kind with no generation.
// If the shape changes and the generation does not, nobody edited the subject: its schema dropped or added a field.
type Basis [2]int64

// BasisOf returns a subject's basis. It is zero for nil.
func BasisOf(subject *kube.Object) Basis {
	if subject == nil || subject.Generation() == 0 {
		return Basis{}
	}
	return Basis{subject.Generation(), int64(subject.SpecShape())}
}

// Reshaped reports whether the schema has changed the subject since an earlier basis.
func (b Basis) Reshaped(earlier Basis) bool { return b[0] == earlier[0] && b[1] != earlier[1] }

// A Subject is an owner. It is known by name; the UID only shows that it has been replaced.
type Subject struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// SubjectOf names an object as an owner. It is zero for nil.
func SubjectOf(o *kube.Object) Subject {
	if o == nil {
		return Subject{}
	}
	return Subject{o.APIVersion, o.Key.Kind, o.Key.Namespace, o.Key.Name, o.UID}
}

// GroupVersionKind is the version in which the subject was watched.
func (s Subject) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(s.APIVersion, s.Kind)
}

// Key is zero for the workflow itself.
func (s Subject) Key() kube.Key {
	return kube.Key{Group: s.GroupVersionKind().Group, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
}

// Of returns an object's mark, if it has one that was made for it.
// A mark of a later format is returned with nothing but its Format, so that it is nobody's here and not free either.
func Of(o *kube.Object) (Mark, bool) { return parse(o.Annotation(Annotation), o.Key) }

func parse(text string, on kube.Key) (Mark, bool) {
	if text == "" {
		return Mark{}, false
	}
	var m Mark
	err := json.Unmarshal([]byte(text), &m)
	if m.Format > Format {
		return Mark{Format: m.Format}, true
	}
	if err != nil || m.Format != Format || m.Object != on {
		return Mark{}, false
	}
	return m, true
}

// String is the annotation's value.
func (m Mark) String() string {
	text, _ := json.Marshal(m) // Plain fields always marshal.
	return string(text)
}

// Same reports whether a stored mark need not be rewritten as m. A difference in Order, Basis or Probed is no reason to
// write. Nor is one in Scope, unless it changes whether the object can be pruned.
func (m Mark) Same(stored Mark) bool {
	if m.Order, m.Basis, m.Probed = stored.Order, stored.Basis, stored.Probed; stored.Scope != "" && m.Scope != "" {
		m.Scope = stored.Scope
	}
	return m == stored
}

// Owner describes whose the object is, for a message.
func (m Mark) Owner() string {
	switch {
	case m.Format > Format:
		return "a later release of flowd"
	case m.Subject == Subject{}:
		return "workflow " + m.Workflow
	}
	return m.Subject.Key().String() + " (workflow " + m.Workflow + ")"
}

// Kept reports whether flowd must never delete an object.
func Kept(o *kube.Object) bool {
	if object.KeptBy(o.Annotation) {
		return true
	}
	// Every run asks this of every object that it owns, and few marks mention it.
	if !strings.Contains(o.Annotation(Annotation), `"keep"`) {
		return false
	}
	m, _ := Of(o)
	return m.Keep
}

// KeptBy is like Kept, for an object of which only the metadata has been read.
func KeptBy(key kube.Key, annotations map[string]string) bool {
	m, _ := parse(annotations[Annotation], key)
	return m.Keep || object.KeptBy(func(name string) string { return annotations[name] })
}
