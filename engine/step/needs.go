package step

import (
	"cmp"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/plugin"
)

// A Needer is a step that says which calls it may make, from which `flowd rbac` works out a workflow's rights.
type Needer interface {
	// Needs is called with no cluster, on an input that has not been validated and is filled in as far as it is known.
	// Where only a run can tell, a string is [Unknown], a list or map holds unknown parts, and a number is left as it was.
	// If a boolean or a pointer is in doubt, Needs is called for each way in which it may turn out.
	Needs(*Needs)
}

// Unknown stands for a string that only a run can compute, and so does any string that contains it.
// As a name or a namespace it means all of them.
const Unknown = partial.Unknown

// Needs collects the calls that a step may make. Those that change an object include reading it.
type Needs plugin.Needs

func (n *Needs) add(need plugin.Need) {
	declared := plugin.DeclaredIn((*plugin.Needs)(n))
	declared.Needs = append(declared.Needs, need)
}

func (a Address) query() plugin.Query {
	return plugin.Query{APIVersion: a.APIVersion, Kind: a.Kind, Namespace: a.Namespace, AllNamespaces: a.AllNamespaces, Name: a.Name}
}

func queryFor(o Object) plugin.Query {
	query := plugin.Query{
		APIVersion: partial.Text(o, "apiVersion"), Kind: partial.Text(o, "kind"),
		Namespace: partial.Text(o, "metadata", "namespace"), Name: partial.Text(o, "metadata", "name"),
	}
	// An object with no kind is a mistake, and must not pass for self.
	if query.Kind == "" {
		query.Kind = Unknown
	}
	return query
}

// Read declares [Call.Read] or [Call.List].
func (n *Needs) Read(a Address) { n.add(plugin.Need{Action: plugin.Read, Query: a.query()}) }

// ReadOwned declares [Call.ListOwned]. That takes no right beyond those to apply the objects.
func (n *Needs) ReadOwned(a Address) {
	query := a.query()
	query.Kind, query.Owned = cmp.Or(query.Kind, Unknown), true
	n.add(plugin.Need{Action: plugin.Read, Query: query})
}

// Apply declares [Call.Apply] of one object. Its apiVersion, kind and metadata are enough.
func (n *Needs) Apply(o Object, options ApplyOptions) {
	n.add(plugin.Need{Action: plugin.Apply, Query: queryFor(o), Body: o, Options: plugin.ApplyOptions{Keep: options.Keep, Update: options.Update}})
}

// Create declares [Call.Create].
func (n *Needs) Create(o Object) {
	n.add(plugin.Need{Action: plugin.Create, Query: queryFor(o), Body: o})
}

// Patch declares [Call.Patch], or for self [Call.SetFinalizer] too. The patch may be nil; it matters only if it sets owners.
func (n *Needs) Patch(a Address, mergePatch map[string]any) {
	n.add(plugin.Need{Action: plugin.Patch, Query: a.query(), Body: mergePatch})
}

// SetFields declares [Call.SetFields], which works only in a step that does so. The fields matter only if they set owners.
func (n *Needs) SetFields(a Address, fields map[string]any) {
	n.add(plugin.Need{Action: plugin.SetFields, Query: a.query(), Body: fields})
}

// Delete declares [Call.Delete].
func (n *Needs) Delete(a Address) { n.add(plugin.Need{Action: plugin.Delete, Query: a.query()}) }

// SetStatus declares [Call.SetStatus].
func (n *Needs) SetStatus(a Address) { n.add(plugin.Need{Action: plugin.SetStatus, Query: a.query()}) }

// Scale declares [Call.Replicas] and [Call.SetReplicas].
func (n *Needs) Scale(a Address) { n.add(plugin.Need{Action: plugin.Scale, Query: a.query()}) }

// Emit declares [Call.Emit].
func (n *Needs) Emit() { n.add(plugin.Need{Action: plugin.Emit}) }

// Secret declares [Call.Secret].
func (n *Needs) Secret(namespace, name string) {
	n.add(plugin.Need{Action: plugin.Read, Query: plugin.Query{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: name}, AtHome: true})
}

// Token declares [Account.Token].
func (n *Needs) Token() { n.add(plugin.Need{Action: plugin.Token}) }

// Output says that the step's output is v, which may be or hold a part of its input. Later steps' needs may depend on it.
func (n *Needs) Output(v any) {
	declared := plugin.DeclaredIn((*plugin.Needs)(n))
	declared.Outputs = append(declared.Outputs, v)
}

// Thorough reports whether `flowd validate`, `rbac` or `bundle` is asking. Only then may Needs do long work, such as
// parsing a file to give [Needs.Output]. Otherwise the workflow is being loaded, and Needs is called several times.
func (n *Needs) Thorough() bool { return n.study() != nil }

func (n *Needs) study() *plugin.Study { return plugin.DeclaredIn((*plugin.Needs)(n)).Study }

// Dialer is for fetching what the answer depends on. It is nil unless `flowd rbac` or `bundle` is asking.
func (n *Needs) Dialer() Dialer {
	if !n.Thorough() {
		return nil
	}
	return n.study().Dial
}

// DefaultNamespace is the namespace of self, or self if it is a Namespace, or else the workflow's. It may be [Unknown].
func (n *Needs) DefaultNamespace() string {
	if !n.Thorough() {
		return Unknown
	}
	return cmp.Or(n.study().Namespace, Unknown)
}

// Mistake reports what would fail every run, and was found by a [Needs.Thorough] look at the input.
func (n *Needs) Mistake(err error) {
	if n.Thorough() {
		n.study().Mistakes = append(n.study().Mistakes, err)
	}
}

// Doubt has `flowd rbac` tell its user why some rights may be missing.
func (n *Needs) Doubt(message string) {
	if n.Thorough() {
		n.study().Doubts = append(n.study().Doubts, message)
	}
}

// Known reports whether all of a value that Needs was given is known before a run.
func Known(v any) bool { return partial.Known(v) }
