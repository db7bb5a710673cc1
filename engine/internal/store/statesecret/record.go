package statesecret

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/shard"
)

// A Record is what a workflow must know after a restart, and cannot learn from the objects themselves.
type Record struct {
	// Digest is the digest of the program that last ran. It tells an edit from a restart.
	Digest string `json:"digest,omitempty"`
	// Spec is that program's, if it came from a Workflow resource, as compressed JSON. It goes on after a bad edit.
	Spec []byte `json:"spec,omitempty"`
	// SpecParts name the Secrets that hold it instead, in order, if it is large. SpecApart is set before any is stored.
	SpecParts []string `json:"specParts,omitempty"`
	SpecApart bool     `json:"specApart,omitempty"`
	// Kinds are where to look for owned objects. Each is recorded before its first apply.
	Kinds []Kind `json:"kinds,omitempty"`
	// Finalizers are all that the workflow has ever added. Each is recorded before it is first added.
	Finalizers []string  `json:"finalizers,omitempty"`
	Triggers   []Trigger `json:"triggers,omitempty"`
	// Retired are triggers that were edited away. They stay until every subject that they matched has been handled.
	Retired []Trigger `json:"retired,omitempty"`
	// Refused are the kinds of triggers that the workflow was never allowed to watch, so it has left nothing on them.
	Refused []Kind `json:"refused,omitempty"`
	// Progress is set before any subject's progress is first stored.
	Progress bool `json:"progress,omitempty"`
	// Inbox is set before the workflow's inbox is made, and until that has been deleted.
	Inbox bool `json:"inbox,omitempty"`
	// Elsewhere is set before any object is first applied in another cluster, or any thing is made outside.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Edited is when a new version of the workflow last began.
	Edited time.Time `json:"edited,omitzero"`
	// Brake says what is held or approved, and whether some subjects have not had a run since an edit.
	Brake brake.Record `json:"brake,omitzero"`

	// StateLost means that something older than the record was found, and some shard has yet to deal with its part.
	StateLost bool `json:"amnesiac,omitempty"`
	// Misread means that the workflow was stopped because a CRD lost a field, which subjects may have lost with it.
	Misread bool `json:"misread,omitempty"`
	// Swept are the shards that have finished with the Retired triggers, a lost state and a lost field.
	Swept []shard.Shard `json:"swept,omitempty"`

	// Resource is the UID of the Workflow that ran last, and empty after a file. Account is the ServiceAccount
	// that it acted as, and empty for flowd.
	Resource string `json:"resource,omitempty"`
	Account  string `json:"account,omitempty"`
	// Unreleased means that the resource was deleted when it could no longer act as that account.
	Unreleased bool `json:"unreleased,omitempty"`
}

// Places returns every kind on which the workflow may have left something.
func (r *Record) Places() []Kind {
	places := slices.Clone(r.Kinds)
	for _, trigger := range slices.Concat(r.Triggers, r.Retired) {
		Add(&places, trigger.Kind)
	}
	return places
}

// Watches reports whether a trigger, current or retired, is of this kind.
func (r *Record) Watches(kind Kind) bool {
	return slices.ContainsFunc(slices.Concat(r.Triggers, r.Retired), func(t Trigger) bool { return t.Kind == kind })
}

// NoteLoss is for when something is found that an earlier record must have known of. A first start finds nothing.
func (r *Record) NoteLoss() { r.StateLost, r.Swept = true, nil }

// LostTo reports whether a shard may yet meet subjects that ran under triggers which the record does not have.
func (r *Record) LostTo(s shard.Shard) bool { return r.StateLost && r.AwaitsSweep(s) }

// NoteMisread has every shard doubt the deletes and the departures that it finds at its next start.
func (r *Record) NoteMisread(shards int) {
	r.Misread, r.Swept = true, nil
	r.Brake.Doubt(shards)
}

// AwaitsSweep reports whether a shard has yet to call Sweep.
func (r *Record) AwaitsSweep(s shard.Shard) bool {
	return (len(r.Retired) > 0 || r.StateLost || r.Misread) && !slices.Contains(r.Swept, s)
}

// Sweep notes that a shard has handled every subject of earlier versions. Once all have, the retired triggers are
// dropped.
func (r *Record) Sweep(done shard.Shard) {
	r.Swept = slices.DeleteFunc(r.Swept, func(other shard.Shard) bool { return other.Count != done.Count })
	if Add(&r.Swept, done); len(r.Swept) >= done.Count {
		r.Retired, r.StateLost, r.Misread, r.Swept = nil, false, false, nil
		r.Refused = slices.DeleteFunc(r.Refused, func(kind Kind) bool { return !r.Watches(kind) })
	}
}

// Kind is stored in a subject's progress too.
type Kind = progress.Kind

// A Trigger is a watch that has subjects, with all that is needed to match one without the workflow's file.
type Trigger struct {
	Kind
	Selector string `json:"selector,omitempty"`
	// Where is the condition's text, and Params the JSON of the params that it ran with.
	Where  string `json:"where,omitempty"`
	Params string `json:"params,omitempty"`
	// Functions holds those of the workflow's that it may call.
	Functions string `json:"functions,omitempty"`
}

func (r Record) clone() Record {
	r.Kinds, r.Finalizers, r.Swept = slices.Clone(r.Kinds), slices.Clone(r.Finalizers), slices.Clone(r.Swept)
	r.Triggers, r.Retired, r.Refused = slices.Clone(r.Triggers), slices.Clone(r.Retired), slices.Clone(r.Refused)
	r.Brake = r.Brake.Clone()
	return r
}

// Add appends the items that a list of a Record lacks.
func Add[T comparable](list *[]T, items ...T) {
	for _, item := range items {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
}

// SetTriggers makes these the current triggers, and retires those that are no longer among them.
func (r *Record) SetTriggers(current []Trigger) {
	if !slices.Equal(r.Triggers, current) {
		r.Swept = nil
	}
	Add(&r.Retired, r.Triggers...)
	r.Retired = slices.DeleteFunc(r.Retired, func(t Trigger) bool { return slices.Contains(current, t) })
	r.Triggers = current
}

// Covers reports whether a restart would look for this object.
func (r *Record) Covers(object kube.Key) bool {
	return slices.ContainsFunc(r.Kinds, func(k Kind) bool {
		return k.GroupVersionKind().GroupKind() == object.GroupKind() && (k.Namespace == "" || k.Namespace == object.Namespace)
	})
}

// Owns reports whether objects of a kind have been applied, in any version and namespace.
func (r *Record) Owns(kind schema.GroupKind) bool {
	return slices.ContainsFunc(r.Kinds, func(k Kind) bool { return k.GroupVersionKind().GroupKind() == kind })
}
